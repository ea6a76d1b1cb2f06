package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/toolcrib/toolcrib/cmd/toolcrib/internal/console"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/mcpserver"
)

// watchEvery is how often the files are looked at. Unlike the system's
// notifications, looking works through renames, links and mounted volumes.
const watchEvery = 500 * time.Millisecond

// A service is a server whose configuration can be replaced while it runs.
type service struct {
	*app
	flags  serveFlags
	load   func() (*config.Config, error)
	server *mcpserver.Server

	current  atomic.Pointer[edition]
	retiring sync.WaitGroup
}

// An edition is all that comes of one reading of the files.
type edition struct {
	crib  *config.Crib
	files fileStates

	// Over HTTP only.
	token        config.Token // unset if there is no shared one
	pages        *webConsole  // nil if there is no console
	console      *console.Console
	authenticate mcpserver.Authenticator
	handler      http.Handler
}

// run serves cfg, and whatever replaces it, until serve returns.
func (s *service) run(ctx context.Context, cfg *config.Config, serve func(*edition) error) (err error) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	first, err := s.openEdition(ctx, cfg, nil)
	if err != nil {
		return err
	}
	s.current.Store(first)
	s.server = mcpserver.New(first.crib.Crib, s.serverOptions(first))

	watching, stop := context.WithCancel(ctx)
	s.retiring.Go(func() { s.watch(watching, hangups) })
	defer func() {
		stop()
		s.retiring.Wait()
		err = errors.Join(err, s.current.Load().crib.Close())
	}()
	return serve(first)
}

func (s *service) openEdition(ctx context.Context, cfg *config.Config, replaces *config.Crib) (_ *edition, err error) {
	e := &edition{files: statFiles(cfg.Inputs())}
	if s.flags.overHTTP {
		if err := s.findTokens(cfg, e); err != nil { // first, so that new ones are masked in results
			return nil, err
		}
	}
	if e.crib, err = s.open(ctx, cfg, &config.OpenOptions{Replaces: replaces}); err != nil {
		return nil, err
	}
	s.warnOfLongNames(e.crib)
	if s.flags.overHTTP {
		if err := s.route(e); err != nil {
			return nil, errors.Join(err, e.crib.Close())
		}
	}
	return e, nil
}

// watch reloads at SIGHUP, and when the files have changed and then stayed as they are.
func (s *service) watch(ctx context.Context, hangups <-chan os.Signal) {
	var ticks <-chan time.Time
	if !s.flags.noWatch {
		ticks = time.Tick(watchEvery)
	}
	tried := s.current.Load().files
	for seen := tried; ; {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			seen = seen.again()
		case <-ticks:
			last := seen
			if seen = seen.again(); seen.same(tried) || !seen.same(last) {
				continue
			}
		}
		tried = seen
		if err := s.reload(ctx, seen); err == nil {
			// A change that came during the reload must still count as one.
			tried = maps.Clone(s.current.Load().files)
			maps.Copy(tried, seen)
			seen = tried
		} else if ctx.Err() == nil {
			s.current.Load().crib.Door("call").Logger().Error("the configuration was not reloaded, and the earlier one stays: " + err.Error())
		}
	}
}

func (s *service) reload(ctx context.Context, now fileStates) error {
	old := s.current.Load()
	// Either is valid, and either is more likely a slip that would drop every rule.
	for path, was := range old.files {
		if is := now[path]; was != nil && was.Size() > 0 && (is == nil || is.Size() == 0) {
			return fmt.Errorf("%s is missing or empty; restart to go without it", path)
		}
	}
	cfg, err := s.load()
	if err != nil {
		return err
	}
	next, err := s.openEdition(ctx, cfg, old.crib)
	if err != nil {
		return err
	}
	s.current.Store(next)
	s.server.Swap(next.crib.Crib, s.serverOptions(next))
	s.retiring.Go(func() {
		if err := old.crib.Close(); err != nil {
			next.crib.Door("call").Logger().Warn("the earlier configuration did not close cleanly", "error", err)
		}
	})
	if was, is := old.crib.ServerOptions(), next.crib.ServerOptions(); was.Name != is.Name || was.Instructions != is.Instructions {
		s.log.Warn("serve.name and serve.instructions change only at a restart")
	}
	s.say("Reloaded the configuration: " + offerOf(ctx, next.crib) + ".")
	return nil
}

// fileStates holds what is at each path, or nil.
type fileStates map[string]os.FileInfo

func statFiles(paths []string) fileStates {
	states := fileStates{}
	for _, path := range paths {
		states[path], _ = os.Stat(path) // loading says what is wrong with one
	}
	return states
}

func (f fileStates) again() fileStates { return statFiles(slices.Collect(maps.Keys(f))) }

func (f fileStates) same(g fileStates) bool {
	return maps.EqualFunc(f, g, func(a, b os.FileInfo) bool {
		if a == nil || b == nil {
			return a == b
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
	})
}
