package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
)

func init() { testCommands["askmany"] = askMany }

// askmany CALLER TOOL N makes N calls that wait, with the inputs {"n": 1} and up.
func askMany(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[2])
	ts.Check(err)
	cfg, err := config.Load([]string{ts.MkAbs(config.FileName)}, nil)
	ts.Check(err)
	ctx := toolcrib.WithCaller(context.Background(), toolcrib.Caller{ID: args[0]})
	crib, err := cfg.Open(ctx, nil)
	ts.Check(err)
	for i := range n {
		_, err := crib.Dispatch(ctx, toolcrib.Call{Tool: args[1], Input: fmt.Appendf(nil, `{"n":%d}`, i+1)})
		ts.Check(err)
	}
	ts.Check(crib.Close())
}
