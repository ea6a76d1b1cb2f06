# Tools over the git repository that this file lies in. Copy it into any other.
#
#   toolcrib -c examples/repo/toolcrib.yaml run --script examples/repo/script.yaml "What changed lately?"
#
# With ANTHROPIC_API_KEY set, leave out --script and Claude answers.

tools:
  - name: list_commits
    description: >-
      Lists commits, newest first, one a line: short hash, date, author and subject.
      Use it to see what changed lately, or to trace the history of one file or
      folder. It shows no changes; pass a hash from it to show_commit for those.
    effect: read
    input_schema:
      type: object
      properties:
        count:
          type: integer
          description: How many commits to list.
          minimum: 1
          maximum: 200
          default: 10
        path:
          type: string
          description: Keeps only commits that touch this file or folder, given from the root of the repository, e.g. docs/cli.md.
      additionalProperties: false
    input_examples:
      - {count: 5, path: docs}
    command: [git, log, "--max-count={count}", "--format=%h %as %an: %s", --, ":(top){path}"]

  - name: show_commit
    description: >-
      Returns one commit's author, date and full message, and how many lines it
      changed in each file. Use it to learn why a change was made, after
      list_commits has given its hash. For the content of a file, use read_file.
    effect: read
    input_schema:
      type: object
      properties:
        revision:
          type: string
          description: A hash, branch or tag, e.g. 3f2a9c1, main or HEAD~2.
      required: [revision]
      additionalProperties: false
    command: [git, show, --stat=100, --stat-count=40, --no-color, "{revision}", --]

  - name: search_files
    description: >-
      Finds the lines of tracked files that contain an exact text, and returns each
      as path:line:text, at most five a file. Use it to locate a definition or a
      message when the file is not known. Do not use it to read a known file; use
      read_file instead. The search is case-sensitive and takes no regular
      expression; an empty result means that nothing matches.
    effect: read
    input_schema:
      type: object
      properties:
        text:
          type: string
          description: The text to find, e.g. "func Load(".
          minLength: 2
      required: [text]
      additionalProperties: false
    command: [git, grep, --full-name, --line-number, --max-count=5, --fixed-strings, --no-color, -I, "-e{text}", --, ":/"]
    success_codes: [1] # no match

  - name: read_file
    description: >-
      Returns the whole content of one file as it was committed, or the names in a
      folder. Use it when the path is known; to find a path, use search_files. It
      does not see edits that have not been committed.
    effect: read
    input_schema:
      type: object
      properties:
        path:
          type: string
          description: The path from the root of the repository, e.g. go.mod or docs.
        revision:
          type: string
          description: The hash, branch or tag to read it at, e.g. 3f2a9c1.
          default: HEAD
      required: [path]
      additionalProperties: false
    command: [git, show, "{revision}:{path}", --]

  - name: create_branch
    description: >-
      Creates a local branch, and returns nothing if that worked. Use it only when
      the user asks for a new branch. It does not switch to the branch or push it,
      and it fails if the name is taken. A person approves each call.
    effect: write
    ask: true
    input_schema:
      type: object
      properties:
        name:
          type: string
          description: The name of the new branch, e.g. fix/empty-input.
          pattern: ^[A-Za-z0-9][A-Za-z0-9._/-]*$
        start:
          type: string
          description: The hash, branch or tag that it starts from, e.g. main.
          default: HEAD
      required: [name]
      additionalProperties: false
    command: [git, branch, "{name}", "{start}"]
