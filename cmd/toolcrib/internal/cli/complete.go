package cli

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// maxCompletions is how many of the newest runs, approvals or grants a shell is offered.
const maxCompletions = 200

const bashHelp = `Print the completion script for bash. To load it, add this to ~/.bashrc:

  eval "$(toolcrib completion bash)"`

// bashInitCompletion follows cobra's script, and replaces its one use of the package
// bash-completion, which macOS and small containers lack.
const bashInitCompletion = `
__toolcrib_init_completion()
{
    read -ra words <<<"${COMP_LINE:0:COMP_POINT}." # the dot keeps an empty last word
    cword=$((${#words[@]} - 1))
    cur=${words[cword]%.}
    words[cword]=$cur
}
`

// A lister offers words for the shell to complete. It starts no program, since a press
// of Tab in a stranger's folder must run nothing.
type lister func(ctx context.Context, offer func(word, about string))

// addCompletion completes a command's arguments, by the words of its usage line.
func (a *app) addCompletion(cmd *cobra.Command) {
	if cmd.ValidArgsFunction != nil || strings.Contains(cmd.Use, "FILE") {
		return
	}
	_, usage, _ := strings.Cut(cmd.Use, " ")
	first, _, _ := strings.Cut(usage, " ")
	list := a.listerFor(cmd, strings.Trim(first, "[].…"))
	repeats := strings.ContainsAny(usage, ".…")
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if list == nil || len(args) > 0 && !repeats {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 10*time.Second)
		defer cancel()
		var found []string
		list(ctx, func(word, about string) {
			if strings.HasPrefix(word, typed) && shellQuote(word) == word {
				found = append(found, word+"\t"+term.Line(cut.Short(about, 60)))
			}
		})
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

// listerFor returns the lister for a placeholder of a usage line, or nil.
func (a *app) listerFor(cmd *cobra.Command, placeholder string) lister {
	switch placeholder {
	case "NAME":
		if cmd.Name() == "call" {
			return a.listToolNames
		}
	case "SERVER":
		return a.listServers
	case "RUN":
		return a.fromStore(listRuns)
	case "ID":
		return a.fromStore(listApprovals)
	case "GRANT":
		return a.fromStore(listGrants)
	}
	return nil
}

// configured returns the values of a top-level key in the files, as they are written.
func (a *app) configured(key string) (values []*jsontree.Value) {
	cfg, _ := a.loadFiles(".") // a faulty file still has names
	for _, path := range cfg.Files() {
		if node, err := textfile.Load(path, nil, 16*textfile.MiB); err == nil && node.Value.Get(key) != nil {
			values = append(values, node.Value.Get(key))
		}
	}
	return values
}

func (a *app) listToolNames(_ context.Context, offer func(word, about string)) {
	for _, tools := range a.configured("tools") {
		for _, tool := range tools.Elems() {
			offer(tool.Get("name").Str(), tool.Get("description").Str())
		}
	}
}

func (a *app) listServers(_ context.Context, offer func(word, about string)) {
	for _, servers := range a.configured("mcpServers") {
		for _, server := range servers.Members {
			offer(server.Key, "")
		}
	}
}

// fromStore returns a lister of what the store holds. A shell has no place for an
// error, so a failure just offers nothing.
func (a *app) fromStore(list func(context.Context, *toolcrib.Crib, func(word, about string))) lister {
	return func(ctx context.Context, offer func(word, about string)) {
		opts := &config.OpenOptions{StoreOnly: true, Logger: slog.New(slog.DiscardHandler)}
		_ = a.withCrib(ctx, opts, func(crib *config.Crib) error {
			list(ctx, crib.Crib, offer)
			return nil
		})
	}
}

func listRuns(ctx context.Context, crib *toolcrib.Crib, offer func(word, about string)) {
	page, _ := agent.ListRuns(ctx, crib, agent.RunQuery{Caller: toolcrib.LocalCaller, Limit: maxCompletions})
	for _, run := range page.Items {
		offer(run.ID, run.Title)
	}
}

func listApprovals(ctx context.Context, crib *toolcrib.Crib, offer func(word, about string)) {
	page, _ := crib.ListApprovals(ctx, toolcrib.ApprovalQuery{Status: toolcrib.Pending, Limit: maxCompletions})
	for _, approval := range page.Items {
		offer(approval.ID, approval.Tool)
	}
}

func listGrants(ctx context.Context, crib *toolcrib.Crib, offer func(word, about string)) {
	page, _ := crib.ListGrants(ctx, toolcrib.GrantQuery{Limit: maxCompletions})
	for _, grant := range page.Items {
		offer(grant.ID, grant.Tool)
	}
}
