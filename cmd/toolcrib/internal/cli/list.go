package cli

import (
	"errors"
	"math"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/term"
)

const (
	defaultListLimit = 50  // items shown as text, unless --limit says otherwise
	listPageSize     = 500 // items read at once
)

// listFlags are the flags that all lists of runs, approvals and grants have.
type listFlags struct {
	cmd    *cobra.Command
	format *string
	order  string
	cursor string
	limit  uint
}

// addListFlags gives cmd the flags of a list. order is the default one: "newest" or "oldest".
func addListFlags(cmd *cobra.Command, order string) *listFlags {
	f := &listFlags{cmd: cmd, format: formatFlag(cmd, "text", "json"), order: order}
	choiceFlag(cmd, &f.order, "order", "which come first", "newest", "oldest")
	cmd.Flags().UintVarP(&f.limit, "limit", "n", 0, "at most `N` items; 0 is all (default 50 as text, all as JSON)")
	cmd.Flags().StringVar(&f.cursor, "cursor", "", "go on with a list that was cut, from its `CURSOR`")
	return f
}

func (f *listFlags) oldestFirst() bool { return f.order == "oldest" }

// maxItems returns how many items are printed. JSON is cut only on request, because a
// script that does not know of "next" would miss the rest.
func (f *listFlags) maxItems() int {
	if f.limit > 0 {
		return int(min(f.limit, math.MaxInt32))
	}
	if *f.format == "text" && !f.cmd.Flags().Changed("limit") {
		return defaultListLimit
	}
	return math.MaxInt
}

// argsWithCursor returns the command's own arguments, with another cursor.
func (f *listFlags) argsWithCursor(cursor string) []string {
	args := strings.Fields(f.cmd.CommandPath())[1:]
	f.cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "cursor" && f.cmd.InheritedFlags().Lookup(flag.Name) == nil {
			args = append(args, "--"+flag.Name, flag.Value.String())
		}
	})
	return append(args, "--cursor", cursor)
}

// A list says how to read and show items of one kind.
type list[T any] struct {
	key    string // of the items, in JSON
	page   func(cursor string, limit int) (toolcrib.Page[T], error)
	header []string
	row    func(T) []string
	none   string               // is said in place of an empty table
	hint   func(first T) string // if set, is said below a table
}

// print prints the part of the list that the flags ask for. If it is cut, it says how to go on.
func (l list[T]) print(a *app, f *listFlags) error {
	printItems := l.printTable
	if *f.format == "json" {
		printItems = l.printJSON
	}
	next, err := printItems(a, f)
	if errors.Is(err, toolcrib.ErrBadQuery) {
		return &exitError{exitUsage, err}
	}
	if err == nil && next != "" {
		a.stderr.printf("The list is cut after %d; --limit 0 shows all. Go on with:\n  %s\n",
			f.maxItems(), a.commandLine(f.argsWithCursor(next)...))
	}
	return err
}

// each calls use with each item that the flags ask for, and returns the cursor of the rest, or "".
func (l list[T]) each(f *listFlags, use func(T) error) (next string, err error) {
	cursor := f.cursor
	remaining := f.maxItems()
	for {
		page, err := l.page(cursor, min(remaining, listPageSize))
		if err != nil {
			return "", err
		}
		for _, item := range page.Items {
			if err := use(item); err != nil {
				return "", err
			}
		}
		remaining -= len(page.Items)
		if page.Next == "" || remaining == 0 {
			return page.Next, nil
		}
		cursor = page.Next
	}
}

func (l list[T]) printTable(a *app, f *listFlags) (next string, err error) {
	table := a.stdout.table(l.header...)
	rows := 0
	var first T
	next, err = l.each(f, func(item T) error {
		if rows == 0 {
			first = item
		}
		table.Row(l.row(item)...)
		rows++
		return nil
	})
	if err != nil {
		return "", err
	}
	if rows == 0 {
		a.stderr.printf("%s\n", l.none)
		return next, nil
	}
	if err := table.Print(a.stdout); err != nil {
		return "", err
	}
	if l.hint != nil {
		a.stderr.printf("%s\n", l.hint(first))
	}
	return next, nil
}

// printJSON prints {KEY: [items], "next": CURSOR} item by item, so that memory does not grow with the list.
func (l list[T]) printJSON(a *app, f *listFlags) (next string, err error) {
	const itemIndent = "    "
	opening := "{\n  \"" + l.key + "\": ["
	opened := false // not before the first page is read, so that a bad query prints nothing
	next, err = l.each(f, func(item T) error {
		data, err := indentedJSON(item, itemIndent)
		if err != nil {
			return err
		}
		before := ","
		if !opened {
			before = opening
			opened = true
		}
		a.stdout.printf("%s\n%s%s", before, itemIndent, term.JSON(string(data)))
		return a.stdout.failure()
	})
	if err != nil {
		return "", err
	}
	if opened {
		a.stdout.printf("\n  ")
	} else {
		a.stdout.printf("%s", opening)
	}
	a.stdout.printf("],\n  \"next\": %q\n}\n", next) // a cursor is plain ASCII
	return next, nil
}
