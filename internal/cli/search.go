package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/search"
)

func init() { register(searchCommand) }

const maxQueriesFile = 64 * textfile.MiB

func searchCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "search QUERY",
		Short: "Rank tools for a query, as the search tool does",
		Example: `  toolcrib search refund an order
  toolcrib search --tools tools.json -k 10 "create issue"
  toolcrib search --tools tools.json --queries queries.jsonl --format json`,
	}
	o := originFlags(cmd)
	format := formatFlag(cmd, "text", "json")
	cmd.Flags().StringArrayVar(&o.files, "tools", nil, "search the definitions in `FILE`, not the configuration; may repeat")
	k := cmd.Flags().IntP("limit", "k", 5, "show at most `N` tools")
	file := cmd.Flags().String("queries", "", "answer each line of `FILE`, such as {\"query\": \"create issue\"}")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		queries := []string{strings.TrimSpace(strings.Join(o.takeCommand(cmd, args), " "))}
		switch {
		case *k < 1:
			return usagef("-k must be at least 1")
		case (queries[0] == "") == (*file == ""):
			return usagef("give either a query or --queries FILE")
		case *file != "":
			if queries, err = a.readQueries(*file); err != nil {
				return err
			}
		}
		return a.withTools(cmd.Context(), o, func(crib *config.Crib) error {
			return a.answerQueries(cmd.Context(), crib.Tools(cmd.Context()), queries, *k, *format)
		})
	}
	return cmd
}

func (a *app) readQueries(name string) (queries []string, err error) {
	text, err := textfile.Read(name, a.stdin, maxQueriesFile)
	if err != nil {
		return nil, err
	}
	at := textfile.Pos{File: textfile.Label(name)}
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
		at.Line++
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' || strings.HasPrefix(line, "//") {
			continue
		}
		v, err := jsontree.Parse([]byte(strings.TrimSuffix(line, ",")))
		switch query := v.Get("query"); {
		case err != nil:
			return nil, usagef(`%s: expected a JSON object on each line, such as {"query": "create issue"}: %s`, at, strings.TrimPrefix(err.Error(), "line 1, "))
		case !query.Is(jsontree.String):
			return nil, usagef(`%s: expected an object with text under "query"`, at)
		case len(query.Text) > search.MaxQueryBytes:
			return nil, usagef("%s: the query is longer than the limit of %v", at, textfile.Size(search.MaxQueryBytes))
		default:
			queries = append(queries, query.Text)
		}
	}
	if len(queries) == 0 {
		return nil, usagef("%s holds no query", at.File)
	}
	return queries, nil
}

func (a *app) answerQueries(ctx context.Context, tools []*toolcrib.Entry, queries []string, k int, format string) error {
	ranker := search.New()
	for _, query := range queries {
		found, err := ranker.Rank(ctx, query, tools, k)
		if err != nil {
			return err
		}
		names, table := []string{}, a.stdout.table("TOOL", "DESCRIPTION")
		for _, tool := range found {
			names = append(names, tool.Name)
			if format == "text" {
				table.Row(tool.Name, cut.Short(strings.Join(strings.Fields(tool.Description), " "), 100))
			}
		}
		switch {
		case format == "json":
			err = a.stdout.jsonLine(struct {
				Query string   `json:"query"`
				Tools []string `json:"tools"`
			}{query, names})
		case len(queries) > 1:
			a.stdout.printf("%s\t%s\n", term.Line(query), strings.Join(names, " "))
		case len(found) == 0:
			a.stderr.printf("None of the %d tools matches.\n", len(tools))
		default:
			err = table.Print(a.stdout)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
