package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/httpapi"
	"github.com/toolcrib/toolcrib/mcpserver"
)

// watchEvery is how often the files are polled. Unlike the system's
// notifications, polling works through renames, links and mounted volumes.
const watchEvery = 500 * time.Millisecond

// A service is a server whose configuration can be replaced while it runs.
type service struct {
	*app
	flags  serveFlags
	load   func() (*config.Config, error)
	server *mcpserver.Server
	api    *httpapi.Handler

	current    atomic.Pointer[generation]
	background sync.WaitGroup // the watcher, and the closing of replaced generations
}

// A generation is all that comes of one reading of the files. A reload replaces it whole.
type generation struct {
	crib  *config.Crib
	log   *slog.Logger // masks the secrets of this configuration
	files fileStates

	stopUpkeep func() // set once the generation is in force

	// Over HTTP only.
	token        config.Token // unset if there is no shared one
	console      *webConsole  // nil if there is none
	authenticate mcpserver.Authenticator
	agent        *agent.Agent // nil unless runs are served
	stopModel    func()
	handler      http.Handler
}

// run serves cfg, and whatever replaces it, until serve returns.
func (s *service) run(ctx context.Context, cfg *config.Config, serve func(*generation) error) (err error) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	first, err := s.openGeneration(ctx, cfg, nil)
	if err != nil {
		return err
	}
	first.stopUpkeep = startUpkeep(ctx, first.crib, cfg.Retention())
	s.current.Store(first)
	s.server = mcpserver.New(first.crib.Crib, s.serverOptions(first))
	s.api = httpapi.New(first.crib.Crib, first.apiOptions())

	watching, stop := context.WithCancel(ctx)
	s.background.Go(func() { s.watch(watching, hangups) })
	s.background.Go(s.followForgetting(watching))
	defer func() {
		stop()
		s.background.Wait()
		last := s.current.Load()
		last.stopUpkeep()
		err = errors.Join(err, s.api.Shutdown(context.WithoutCancel(ctx)), last.close())
	}()
	return serve(first)
}

// openGeneration opens a configuration. replaces is the Crib in force, or nil at the start.
func (s *service) openGeneration(ctx context.Context, cfg *config.Config, replaces *config.Crib) (*generation, error) {
	g := &generation{files: statFiles(cfg.Inputs())}
	if s.flags.overHTTP {
		if err := s.findTokens(cfg, g); err != nil { // first, so that new ones are masked in results
			return nil, err
		}
	}
	crib, err := s.open(ctx, cfg, &config.OpenOptions{Protected: s.flags.protected(), Replaces: replaces})
	if err != nil {
		return nil, err
	}
	if _, err := crib.Exporters(); err != nil {
		return nil, errors.Join(err, crib.Close())
	}
	g.crib = crib
	g.log = crib.Door(callDoor).Logger()
	s.warnOfLongNames(crib)
	if s.flags.overHTTP {
		if err := errors.Join(s.route(g), s.openAgent(ctx, g)); err != nil {
			return nil, errors.Join(err, g.close())
		}
	}
	return g, nil
}

// watch reloads at SIGHUP, and when the files have changed and then stayed as they are.
func (s *service) watch(ctx context.Context, hangups <-chan os.Signal) {
	var ticks <-chan time.Time
	if !s.flags.noWatch {
		ticks = time.Tick(watchEvery)
	}
	tried := s.current.Load().files // at the last attempt to load them
	seen := tried                   // at the last poll
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			seen = seen.restat()
		case <-ticks:
			previous := seen
			seen = seen.restat()
			changed := !seen.same(tried)
			settled := seen.same(previous)
			if !changed || !settled {
				continue
			}
		}
		tried = seen
		if err := s.reload(ctx, seen); err != nil {
			if ctx.Err() == nil {
				s.recordReload(ctx, "refused")
				log := s.current.Load().log
				log.Error("the configuration was not reloaded, and the earlier one stays: " + err.Error())
			}
			continue
		}
		// The reload may have brought in new files. The others keep their state from
		// before it, so that a change which came during the reload still counts as one.
		tried = maps.Clone(s.current.Load().files)
		maps.Copy(tried, seen)
		seen = tried
	}
}

func (s *service) reload(ctx context.Context, now fileStates) error {
	old := s.current.Load()
	// A file that is now missing or empty would load, but is most likely a slip that would drop every rule.
	for path, was := range old.files {
		if hasContent(was) && !hasContent(now[path]) {
			return fmt.Errorf("%s is missing or empty; restart to go without it", path)
		}
	}
	cfg, err := s.load()
	if err != nil {
		return err
	}
	next, err := s.openGeneration(ctx, cfg, old.crib)
	if err != nil {
		return err
	}
	old.stopUpkeep() // first, since the new setting may keep more
	next.stopUpkeep = startUpkeep(ctx, next.crib, cfg.Retention())
	s.current.Store(next)
	s.server.Swap(next.crib.Crib, s.serverOptions(next))
	handedOver := s.api.Swap(next.crib.Crib, next.apiOptions())
	s.background.Go(func() {
		<-handedOver
		if err := old.close(); err != nil {
			next.log.Warn("the earlier configuration did not close cleanly", "error", err)
		}
	})
	s.recordReload(ctx, "reloaded")
	was := old.crib.ServerOptions()
	is := next.crib.ServerOptions()
	if was.Name != is.Name || was.Instructions != is.Instructions {
		s.log.Warn("serve.name and serve.instructions change only at a restart")
	}
	s.logStatus("Reloaded the configuration: " + countOffered(ctx, next.crib) + ".")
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

func hasContent(file os.FileInfo) bool { return file != nil && file.Size() > 0 }

// restat returns the present states of the same paths.
func (f fileStates) restat() fileStates { return statFiles(slices.Collect(maps.Keys(f))) }

func (f fileStates) same(g fileStates) bool {
	return maps.EqualFunc(f, g, func(a, b os.FileInfo) bool {
		if a == nil || b == nil {
			return a == b
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
	})
}
