package config

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

// LockOptions adjust [Config.Lock].
type LockOptions struct {
	// Check compares, and writes nothing.
	Check bool
	// Servers, if any, are the only ones to start. The others keep their pins.
	Servers []string
	Logger  *slog.Logger
}

// A LockReport says how one server compares with its lock file.
type LockReport struct {
	Server string `json:"server"`
	File   string `json:"file"`
	// Status is unchanged, changed, added or removed; or failed, in which case the server keeps its pins.
	Status      string               `json:"status"`
	Tools       int                  `json:"tools"`
	Differences []mcptool.Difference `json:"differences,omitempty"`
	Error       string               `json:"error,omitempty"`
	// Cause is the error whose text is Error. It may wrap an [*mcptool.CredentialError].
	Cause error `json:"-"`
}

// Lock starts the mounted servers and pins their tools, in a lock file beside the
// file that names each. opts may be nil.
func (c *Config) Lock(ctx context.Context, opts *LockOptions) ([]LockReport, error) {
	o := cmp.Or(opts, &LockOptions{})
	for _, name := range o.Servers {
		if _, err := c.named(name); err != nil {
			return nil, err
		}
	}
	locks := map[string]*mcptool.Lock{}
	for _, f := range c.files {
		lock, err := mcptool.ReadLock(f.lockPath())
		if err != nil {
			return nil, errors.Join(err, errors.New("mend the lock file, or delete it and lock again"))
		}
		if lock != nil {
			locks[f.lockPath()] = lock
		}
	}
	b := c.newBuild(&OpenOptions{Logger: o.Logger})
	pins, err := b.pin(ctx, o.Servers)
	err = errors.Join(err, b.crib.Close())
	if err != nil {
		return nil, err
	}
	var reports []LockReport
	for _, p := range pins {
		path := p.file.lockPath()
		if p.err != nil {
			reports = append(reports, LockReport{Server: p.name, File: path, Status: "failed", Error: p.err.Error(), Cause: p.err})
			continue
		}
		locks[path] = cmp.Or(locks[path], &mcptool.Lock{Servers: map[string]*mcptool.Definitions{}})
		pinned := locks[path].Servers[p.name]
		// A file from before instructions were pinned is still true of all that it lets through.
		if o.Check && pinned != nil && pinned.Instructions == nil {
			pinned.Instructions = p.defs.Instructions
			if *p.defs.Instructions != "" {
				cmp.Or(o.Logger, slog.Default()).Warn(p.name + ": its instructions are withheld until toolcrib lock pins them")
			}
		}
		reports = append(reports, compare(p.name, path, pinned, p.defs))
		locks[path].Servers[p.name] = p.defs
	}
	for _, path := range slices.Sorted(maps.Keys(locks)) {
		lock := locks[path]
		for _, name := range slices.Sorted(maps.Keys(lock.Servers)) {
			if len(o.Servers) == 0 && !c.declares(path, name) {
				reports = append(reports, compare(name, path, lock.Servers[name], nil))
				delete(lock.Servers, name)
			}
		}
		if !o.Check {
			err = errors.Join(err, lock.Write(path))
		}
	}
	return reports, err
}

// declares reports whether a file whose lock is at path has a server of that name, in use or not.
func (c *Config) declares(path, name string) bool {
	return slices.ContainsFunc(c.files, func(f *file) bool {
		if f.lockPath() != path {
			return false
		}
		for _, project := range f.At.Key("projects").Members() {
			if project.Key("mcpServers").Key(name).Set() {
				return true
			}
		}
		return slices.ContainsFunc(f.MCPServers, func(e textfile.Entry[serverEntry]) bool { return e.Key == name })
	})
}

func compare(name, path string, pinned, now *mcptool.Definitions) LockReport {
	r := LockReport{Server: name, File: path, Status: "unchanged", Differences: mcptool.Diff(pinned, now)}
	switch {
	case now == nil:
		r.Status = "removed"
		return r
	case pinned == nil:
		r.Status = "added"
	case len(r.Differences) > 0:
		r.Status = "changed"
	}
	r.Tools = len(now.Tools)
	return r
}

type pinResult struct {
	mount
	server *mcptool.Server
	defs   *mcptool.Definitions
	err    error
}

// pin reads the definitions of the named servers, or of all, in parallel.
func (b *build) pin(ctx context.Context, names []string) ([]*pinResult, error) {
	var pins []*pinResult
	for _, m := range b.mounts() {
		if len(names) > 0 && !slices.Contains(names, m.name) {
			continue
		}
		server, err := b.server(m, nil)
		if errors.Is(err, errSkipped) {
			continue
		}
		if _, isUnusable := errors.AsType[unusableError](err); err != nil && !isUnusable {
			return nil, err
		}
		pins = append(pins, &pinResult{mount: m, server: server, err: err})
	}
	var wg sync.WaitGroup
	for _, p := range pins {
		if p.server != nil {
			wg.Go(func() {
				p.defs, p.err = p.server.Pin(ctx)
				p.err = errors.Join(p.err, p.server.Close())
			})
		}
	}
	wg.Wait()
	return pins, ctx.Err()
}
