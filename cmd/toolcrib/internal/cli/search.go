package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/searchtool"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/search"
)

func init() { register(searchCommand) }

const maxQueriesFile = 64 * textfile.MiB

func searchCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "search QUERY... [-- COMMAND...]",
		Short: "Rank tools for a query, as the search tool does",
		Example: `  toolcrib search refund an order
  toolcrib search --tools tools.json -k 10 "create issue"
  toolcrib search --tools tools.json --queries queries.jsonl --format json`,
	}
	o := originFlags(cmd)
	format := formatFlag(cmd, "text", "json")
	cmd.Flags().StringArrayVar(&o.files, "tools", nil, "search the definitions in `FILE`, not the configuration; may repeat")
	k := cmd.Flags().IntP("limit", "k", searchtool.DefaultLimit, "show at most `N` tools")
	file := cmd.Flags().String("queries", "", "answer each line of `FILE`, such as {\"query\": \"create issue\"}")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		queries := []string{strings.TrimSpace(strings.Join(o.takeCommand(cmd, args), " "))}
		switch {
		case *k < 1:
			return usagef("-k must be at least 1")
		case (queries[0] == "") == (*file == ""):
			return usagef("give either a query or --queries FILE")
		case *file != "":
			if queries, err = a.readQueries(cmd.Context(), *file); err != nil {
				return err
			}
		}
		return a.withTools(cmd.Context(), o, func(crib *config.Crib) error {
			return a.answerQueries(cmd.Context(), crib.Tools(cmd.Context()), queries, *k, *format)
		})
	}
	return cmd
}

// readQueries reads JSON Lines, or a JSON array of the same objects.
func (a *app) readQueries(ctx context.Context, name string) (queries []string, err error) {
	text, err := textfile.Read(name, a.input(ctx), maxQueriesFile)
	if err != nil {
		return nil, err
	}
	add := func(item textfile.Node, at textfile.Pos) error {
		query := item.Value.Get("query")
		if !query.Is(jsontree.String) {
			return usagef(`%s: expected an object with text under "query"`, at)
		}
		if _, err := search.New().Rank(ctx, query.Text, nil, 1); err != nil { // before any answer is printed
			return usagef("%s: %w", at, err)
		}
		queries = append(queries, query.Text)
		return nil
	}
	at := textfile.Pos{File: textfile.Label(name)}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		list, err := textfile.Parse(at.File, text)
		for _, item := range list.Items() {
			err = cmp.Or(err, add(item, item.Pos()))
		}
		return queries, err
	}
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))) {
		at.Line++
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' || strings.HasPrefix(line, "//") {
			continue
		}
		item, err := textfile.Parse("", []byte(strings.TrimSuffix(line, ",")))
		if err != nil {
			return nil, usagef(`%s: expected a JSON object on each line, such as {"query": "create issue"}: %w`, at, errors.Unwrap(err))
		}
		if err := add(item, at); err != nil {
			return nil, err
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
