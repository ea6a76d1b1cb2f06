package cli

import (
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/words"
)

func init() { register(toolsCommand) }

func toolsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools [FILE...] [-- COMMAND...]",
		Short: "Show the tools of the configuration, of files or of a live server",
		Long: `Show tools as they are offered. A FILE is a tools/list result, a tools array or a
request body; - is stdin. --format claude prints the tools array of a Messages
request, with other people's schemas adapted, and --format mcp a tools/list result.
The table is followed by the configuration's resources and prompts, if it has any.`,
		Example: `  toolcrib tools
  toolcrib tools --all --cost
  toolcrib tools --unused
  toolcrib tools --as token:dana --group support
  toolcrib tools server.json --format claude
  toolcrib tools -- ./my-server --stdio`,
	}
	format := formatFlag(cmd, "table", "json", "claude", "mcp")
	o := originFlags(cmd)
	usage := addUsageFlags(cmd)
	who := addCallerFlags(cmd, "")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := toolcrib.WithCaller(cmd.Context(), who.caller)
		o.files = o.takeCommand(cmd, args)
		if err := usage.check(*format, o.configured()); err != nil {
			return err
		}
		if who.given() && usage.choosesTools() {
			return usagef("--all and --unused show the tools of all callers, so they do not go with --as, --group or --door")
		}
		if err := who.check(); err != nil {
			return err
		}
		return a.withTools(ctx, o, func(crib *config.Crib) error {
			door := crib.Door(who.door)
			tools, err := a.chosenTools(ctx, door, usage)
			if err != nil {
				return err
			}
			uncounted := uncountedServers(ctx, crib, usage)
			defer a.reportUncounted(uncounted)
			if usage.cost {
				return a.printCosts(tools, uncounted, *format)
			}
			switch *format {
			case "claude":
				array, err := claudeTools(ctx, crib, tools, o.configured() && !usage.choosesTools())
				if err != nil {
					return err
				}
				return a.stdout.json(array)
			case "mcp":
				return a.stdout.json(mcpwire.ToolList(tools))
			case "json":
				listed := listTools(tools, crib.Problems())
				listed.Uncounted = uncounted
				return a.stdout.json(listed)
			}
			if usage.unused && len(tools) == 0 {
				verdict := "No tool is unused."
				if len(uncounted) > 0 {
					verdict = "Each tool that could be counted has been called."
				}
				a.stderr.printf("%s\n", verdict)
				return nil
			}
			if err := a.printToolTable(tools); err != nil || usage.unused {
				return err
			}
			if err := a.printResourceTable(door.Resources(ctx)); err != nil {
				return err
			}
			return a.printPromptTable(door.Prompts(ctx))
		})
	}
	return cmd
}

// toolsOutput is the documented form of tools --format json.
type toolsOutput struct {
	Tools     []listedTool       `json:"tools"`
	Problems  []toolcrib.Problem `json:"problems"`
	Uncounted []string           `json:"uncounted,omitempty"` // see uncountedServers
}

type listedTool struct {
	Name         string          `json:"name"`
	OriginalName string          `json:"original_name"`
	Service      string          `json:"service,omitempty"`
	Title        string          `json:"title,omitempty"`
	Description  string          `json:"description"`
	Effect       toolcrib.Effect `json:"effect"`
	Default      toolcrib.Action `json:"default"`
	InputSchema  json.RawMessage `json:"input_schema"`
	Tokens       int             `json:"tokens"` // an estimate
}

func listTools(tools []*toolcrib.Entry, problems []toolcrib.Problem) toolsOutput {
	out := toolsOutput{Tools: make([]listedTool, len(tools)), Problems: nonNil(problems)}
	for i, e := range tools {
		out.Tools[i] = listedTool{
			Name:         e.Name,
			OriginalName: e.OriginalName,
			Service:      e.Service,
			Title:        e.Title,
			Description:  e.Offer.Description,
			Effect:       e.Effect,
			Default:      e.DefaultFor(e.Effect),
			InputSchema:  e.Offer.InputSchema,
			Tokens:       estimateTokens(e),
		}
	}
	return out
}

func (a *app) printToolTable(tools []*toolcrib.Entry) error {
	if len(tools) == 0 {
		a.stderr.printf("There are no tools.\n")
		return nil
	}
	table := a.stdout.table("NAME", "EFFECT", "DEFAULT", "DESCRIPTION")
	for _, e := range tools {
		table.Row(e.Name, string(e.Effect), string(e.DefaultFor(e.Effect)), firstSentence(e.Description))
	}
	return table.Print(a.stdout)
}

// printResourceTable lists what run takes as --resource, if there is any.
func (a *app) printResourceTable(resources []toolcrib.Resource) error {
	if len(resources) == 0 {
		return nil
	}
	table := a.stdout.table("RESOURCE", "DESCRIPTION")
	for _, r := range resources {
		table.Row(r.URI, firstSentence(r.Description))
	}
	a.stdout.printf("\n")
	return table.Print(a.stdout)
}

// printPromptTable lists what run takes as --prompt, if there is any.
func (a *app) printPromptTable(prompts []toolcrib.Prompt) error {
	if len(prompts) == 0 {
		return nil
	}
	table := a.stdout.table("PROMPT", "ARGUMENTS", "DESCRIPTION")
	for _, p := range prompts {
		var names []string
		for _, argument := range p.Arguments {
			names = append(names, argument.Name)
		}
		table.Row(p.Name, strings.Join(names, " "), firstSentence(p.Description))
	}
	a.stdout.printf("\n")
	return table.Print(a.stdout)
}

func firstSentence(description string) string {
	sentences := append(words.Sentences(description), "")
	return cut.Short(strings.Join(strings.Fields(sentences[0]), " "), 200)
}
