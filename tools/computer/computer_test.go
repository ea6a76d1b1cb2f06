package computer_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/screentest"
	"github.com/toolcrib/toolcrib/tools/computer"
)

func TestMissingXvfb(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	screentest.Open(t, "computer", computer.New(t.TempDir(), &computer.Options{NoSandbox: true})).Refuses("Xvfb", "screenshot", `{}`)
}

func TestBadOptions(t *testing.T) {
	for want, opts := range map[string]computer.Options{
		"empty": {Programs: [][]string{{}}}, "named display": {Display: ":99", Width: 800}, "4096": {Height: 10}, "negative": {MaxSessions: -1},
	} {
		if _, err := computer.New(t.TempDir(), &opts).List(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", opts, err)
		}
	}
}

func Example() {
	ctx := context.Background()
	workspace, _ := os.MkdirTemp("", "work")
	// Nothing connects to the display before the first action. Without Display, each run gets its own.
	crib, err := toolcrib.New(ctx, nil, computer.New(workspace, &computer.Options{Display: ":1"}))
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(workspace)
	defer crib.Close()

	fmt.Println(len(crib.Tools(ctx)), crib.Tool("computer_screenshot").Effect, crib.Tool("computer_type").Effect)
	// Output: 17 read write
}
