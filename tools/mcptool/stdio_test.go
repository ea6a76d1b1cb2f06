package mcptool_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/mcptool"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

func TestUnrulyChildren(t *testing.T) {
	t.Parallel()
	for _, arg := range []string{"banner=Listening on stdio", `banner={"level":"info","id":1}`, "banner=[1, 2]", "probe=ignore", "probe=exit"} {
		t.Run(arg, func(t *testing.T) {
			t.Parallel()
			wantText(t, call(t, mount(t, fake(arg)), "s_read", order{Stderr: 1 << 20, Text: "fine"}), "fine")
		})
	}
}

func TestLongMessages(t *testing.T) {
	t.Parallel()
	log := tempFile(t, "")
	crib := mount(t, fake("starts="+log))
	if got := len(call(t, crib, "s_read", order{Size: 20 << 20}).Text()); got != 20<<20 {
		t.Errorf("got %d bytes", got)
	}
	wantFailure(t, call(t, crib, "s_read", order{Size: mcpclient.MaxMessage}), toolcrib.Internal, "the limit is")
	wantText(t, call(t, crib, "s_read", order{Text: "next"}), "next")
	if read(log) != "start\n" {
		t.Error("the server was restarted")
	}
}

func TestChildGetsOnlyItsEnvironment(t *testing.T) {
	t.Setenv("OUR_SECRET", "leaked")
	opts := fake()
	opts.Env["GIVEN"] = "yes"
	crib := mount(t, opts)
	wantText(t, call(t, crib, "s_read", order{Env: "OUR_SECRET"}), "[]")
	wantText(t, call(t, crib, "s_read", order{Env: "GIVEN"}), "[yes]")
}

func TestDeadAndSlowServersCostOnlyTheirOwnTools(t *testing.T) {
	t.Parallel()
	slow := fake("hang")
	slow.StartTimeout = 200 * time.Millisecond
	hanging := mcptool.New("slow", slow)
	crib := open(t, hanging, mcptool.Command("absent", "no-such-program"), mcptool.New("good", fake()))
	wantNames(t, crib, "good_read good_write")
	wantIn(t, problems(crib), "slow: the server has not answered within 200ms", "absent: the server did not start", "no-such-program")
	wantIn(t, hanging.State(), "starting")
	eventually(t, "its stderr is quoted", func() bool {
		listing, _ := hanging.List(t.Context())
		return strings.Contains(listing.Problems[0].Message, "waiting for the database")
	})
}

func TestCallsHaveDeadlines(t *testing.T) {
	t.Parallel()
	opts := fake()
	opts.Timeout = time.Second
	wantFailure(t, call(t, mount(t, opts), "s_read", order{Sleep: 600_000}), toolcrib.TransientFailure)
}

func TestDeathDuringACall(t *testing.T) {
	t.Parallel()
	log := tempFile(t, "")
	crib := mount(t, fake())
	var updates atomic.Int64
	defer crib.Watch(func(c toolcrib.Change) {
		if c.URI != "" {
			updates.Add(1)
		}
	})()
	stop, err := crib.Resources(t.Context())[0].Subscribe(t.Context(), "note://a")
	must(t, err)
	defer stop()

	wantFailure(t, call(t, crib, "s_write", order{Record: log, Text: "w", Die: true}), toolcrib.OutcomeUnknown, "exit status 7", "out of memory")
	wantNames(t, crib, "s_read s_write")
	wantFailure(t, call(t, crib, "s_read", order{Record: log, Text: "r", Die: true}), toolcrib.TransientFailure)
	wantText(t, call(t, crib, "s_write", order{Text: "back"}), "back")
	if got := read(log); got != "w\nr\n" {
		t.Errorf("the calls that ran: %q; a server's own hint allows no retry", got)
	}
	eventually(t, "the subscription is renewed", func() bool { return updates.Load() > 0 })
}

func TestToolsOfAServerThatStaysDown(t *testing.T) {
	t.Parallel()
	list := toolList("write")
	file := tempFile(t, list)
	crib := mount(t, fake("file="+file))
	write(t, file, "not JSON")
	call(t, crib, "s_write", order{Die: true})
	wantFailure(t, call(t, crib, "s_write", "{}"), toolcrib.TransientFailure, "nothing was sent")
	wantNames(t, crib, "s_write")
	eventually(t, "it is reported", func() bool { return strings.Contains(problems(crib), "being restarted") })

	write(t, file, list)
	eventually(t, "it is back", func() bool { return call(t, crib, "s_write", "{}").Err == nil && problems(crib) == "" })
}
