package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/term"
)

const (
	unusedFor = 30 * 24 * time.Hour
	// bytesPerToken is a rule of thumb. Only the API can count exactly.
	bytesPerToken = 4
)

// usageFlags are those of tools that are for whoever looks after the whole set.
type usageFlags struct {
	all, cost, unused bool
	since             time.Time
}

func addUsageFlags(cmd *cobra.Command) *usageFlags {
	f := &usageFlags{}
	cmd.Flags().BoolVar(&f.all, "all", false, "show every tool, whoever may use it")
	cmd.Flags().BoolVar(&f.cost, "cost", false, "show about how many tokens the tools of each server take of every request")
	cmd.Flags().BoolVar(&f.unused, "unused", false, "show only the tools that nobody has called in 30 days; implies --all")
	cmd.Flags().Var(&timeValue{&f.since}, "since", "with --unused, this age or time in place of 30 days")
	return f
}

func (f *usageFlags) check(format string, configured bool) error {
	switch {
	case !f.since.IsZero() && !f.unused:
		return usagef("--since goes with --unused")
	case f.unused && !configured:
		return usagef("--unused reads the audit trail, so it is only for the tools of a configuration")
	case f.cost && format != "table" && format != "json":
		return usagef("--cost prints a table or JSON")
	}
	return nil
}

// choosesTools reports whether the tools to show are other than those that the caller is offered.
func (f *usageFlags) choosesTools() bool { return f.all || f.unused }

// chosenTools returns the tools that the flags ask for.
func (a *app) chosenTools(ctx context.Context, door toolcrib.Door, f *usageFlags) ([]*toolcrib.Entry, error) {
	if !f.choosesTools() {
		return door.Tools(ctx), nil
	}
	tools := door.AllTools()
	if !f.unused {
		return tools, nil
	}
	since := cmp.Or(f.since, time.Now().Add(-unusedFor))
	err := a.withStore(ctx, func(stored *config.Crib) error {
		called, err := stored.DB().Summary(ctx, toolcrib.AuditQuery{Since: since})
		if err != nil {
			return err
		}
		isCalled := map[string]bool{}
		for _, summary := range called {
			isCalled[summary.Tool] = true
		}
		tools = slices.DeleteFunc(tools, func(tool *toolcrib.Entry) bool { return isCalled[tool.Name] })

		first, err := stored.DB().Audit(ctx, toolcrib.AuditQuery{Limit: 1, Oldest: true})
		if err == nil && len(first) == 0 {
			a.reportNoCalls(stored)
		} else if err == nil && first[0].Time.After(since) {
			a.stderr.printf("The trail in %s goes back only to %s.\n", term.Line(stored.DB().String()), localTime(first[0].Time))
		}
		return err
	})
	return tools, err
}

// uncountedServers names the servers that may have more tools than the chosen ones. The
// command uses nobody's stored credential, so it cannot ask them for those.
func uncountedServers(ctx context.Context, crib *config.Crib, f *usageFlags) (names []string) {
	caller := toolcrib.CallerFrom(ctx).ID
	if f.choosesTools() {
		caller = ""
	}
	for _, server := range crib.Servers() {
		if server.MayListMore(caller) {
			names = append(names, server.Name())
		}
	}
	return names
}

func (a *app) reportUncounted(servers []string) {
	if len(servers) == 0 {
		return
	}
	a.stderr.printf("Not counted: any tools of %s that are listed only with a person's own credential.\n", term.Line(strings.Join(servers, ", ")))
	a.stderr.printf("To count them, %s.\n", a.howToGetOwnCredential())
	a.stderr.printf("Then pin them, which also offers them to everyone: %s\n", a.commandLine("lock"))
}

// estimateTokens returns about how many tokens a tool's definition takes.
func estimateTokens(tool *toolcrib.Entry) int {
	return (len(tool.Name) + len(tool.Offer.Description) + len(tool.Offer.InputSchema)) / bytesPerToken
}

// A serverCost is the documented form of one item of tools --cost --format json.
type serverCost struct {
	Server string `json:"server"` // "" for the tools that belong to none
	Tools  int    `json:"tools"`
	Tokens int    `json:"tokens"`
}

// printCosts totals tools by their server, the most costly first.
func (a *app) printCosts(tools []*toolcrib.Entry, uncounted []string, format string) error {
	costs := []serverCost{}
	total := 0
	for _, tool := range tools {
		i := slices.IndexFunc(costs, func(c serverCost) bool { return c.Server == tool.Service })
		if i < 0 {
			i = len(costs)
			costs = append(costs, serverCost{Server: tool.Service})
		}
		costs[i].Tools++
		costs[i].Tokens += estimateTokens(tool)
		total += estimateTokens(tool)
	}
	slices.SortStableFunc(costs, func(a, b serverCost) int { return b.Tokens - a.Tokens })
	if format == "json" {
		return a.stdout.json(struct {
			Servers   []serverCost `json:"servers"`
			Uncounted []string     `json:"uncounted,omitempty"`
		}{costs, uncounted})
	}
	table := a.stdout.table("SERVER", "TOOLS", "TOKENS")
	for _, c := range costs {
		table.Row(cmp.Or(c.Server, "-"), strconv.Itoa(c.Tools), strconv.Itoa(c.Tokens))
	}
	if err := table.Print(a.stdout); err != nil {
		return err
	}
	a.stderr.printf("That is about %d tokens of every request without tool search, at %d bytes a token.\n", total, bytesPerToken)
	return nil
}
