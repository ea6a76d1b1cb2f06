# The model's part, for "toolcrib run --script". The tools really run.

- say: I'll look at the latest commits, and at the newest one closely.
  calls:
    - {name: list_commits, input: {count: 5}}
    - {name: show_commit, input: {revision: HEAD}}

- say: |-
    This is what the tools returned:

    {{results}}

# A prompt with the word "branch" gets this turn first, and so meets an approval.
- when: branch
  say: I'll create the branch.
  calls:
    - {name: create_branch, input: {name: toolcrib-demo}}
