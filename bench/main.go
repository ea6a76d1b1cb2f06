// Bench compares toolcrib with its rivals and its targets.
//
//	go -C bench run . NAME...|all
//
// It prints a table for each comparison, and exits 1 if a target is missed. The
// variable BENCH_FEATURE narrows interfaces to the rows that match a pattern.
package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
)

type comparison struct {
	about string
	run   func(context.Context, *report) error
}

var (
	comparisons = map[string]comparison{}
	helpers     = map[string]func(args []string) error{}
)

// register adds a comparison. Call it from init.
func register(name, about string, run func(context.Context, *report) error) {
	comparisons[name] = comparison{about, run}
}

// registerHelper adds a role that this program can play in a process of its own, such
// as a server whose CPU time must not be counted. helperArgv starts it.
func registerHelper(name string, run func(args []string) error) { helpers[name] = run }

// helperArgv returns the command line of a helper.
func helperArgv(name string, args ...string) []string {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0]
	}
	return append([]string{self, "-helper", name}, args...)
}

func main() {
	if args := os.Args[1:]; len(args) > 1 && args[0] == "-helper" && helpers[args[1]] != nil {
		if err := helpers[args[1]](args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(compare(os.Args[1:]))
}

func compare(names []string) (status int) {
	known := slices.Sorted(maps.Keys(comparisons))
	if slices.Equal(names, []string{"all"}) {
		names = known
	}
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(known, name) }) {
		fmt.Fprintln(os.Stderr, "usage: go -C bench run . NAME...|all")
		for _, name := range known {
			fmt.Fprintf(os.Stderr, "  %-10s %s\n", name, comparisons[name].about)
		}
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	scratch, err := os.MkdirTemp("", "toolcrib-bench-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(scratch)
	fmt.Printf("%s %s/%s, %d CPUs\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, name := range names {
		fmt.Printf("\n%s: %s\n", name, comparisons[name].about)
		r := &report{scratch: scratch}
		r.dir, err = os.MkdirTemp(scratch, name)
		if err == nil {
			err = comparisons[name].run(ctx, r)
		}
		r.print()
		if err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		}
		if err != nil || r.missed {
			status = 1
		}
	}
	return status
}
