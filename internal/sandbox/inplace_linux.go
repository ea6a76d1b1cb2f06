package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/protect"
)

// checkInPlace returns the protected paths, or why Landlock and seccomp alone cannot make the sandbox.
func checkInPlace(spec Spec) ([]protect.Path, error) {
	switch {
	case spec.Listen != 0:
		return nil, errors.New("a sandbox has no loopback of its own")
	case landlockVersion() < landlockSignals:
		return nil, errors.New("it needs the Landlock of Linux 6.12")
	}
	workspace := spec.Protect.Workspace
	// One shell could read another's folder there, or put a link in its place before it is granted.
	if temp, _, err := protect.Resolve(os.TempDir()); err != nil {
		return nil, err
	} else if protect.Within(workspace, temp) {
		return nil, fmt.Errorf("%s cannot hold private folders inside the workspace; set TMPDIR to a folder outside it", temp)
	}
	paths, err := spec.Protect.Paths()
	// Landlock cannot take back, for one file, what it grants on a folder.
	for _, p := range slices.Concat(paths, hardLinks(workspace, paths)) {
		if protect.Within(workspace, p.Name) {
			return nil, fmt.Errorf("%s cannot be protected inside the workspace; choose a workspace that does not hold it", p.Name)
		}
	}
	return paths, err
}

// startInPlace makes a sandbox without namespaces.
func startInPlace(spec Spec) (_ *Box, err error) {
	paths, err := checkInPlace(spec)
	if err != nil {
		return nil, err
	}
	temp, remove, err := makeTemp()
	if err != nil {
		return nil, err
	}
	box := &Box{InPlace: true, Intact: func() error { return nil }, Release: remove}
	defer func() {
		if err != nil {
			box.Release()
		}
	}()
	pl, err := planInPlace(spec, temp, paths)
	if err != nil {
		return nil, err
	}
	var requests *os.File
	if box.Process, requests, err = pl.start(nil); err != nil {
		return nil, err
	}
	go broker{requests, []string{pl.Dir, temp}}.serve()
	return box, nil
}

func planInPlace(spec Spec, temp string, paths []protect.Path) (*plan, error) {
	home, git := filepath.Join(temp, ".home"), filepath.Join(temp, ".gitconfig")
	pl := newPlan(spec, home, map[string]string{"TMPDIR": temp, "GIT_CONFIG_SYSTEM": git})
	pl.InPlace = true
	err := errors.Join(os.Mkdir(home, 0o700), os.WriteFile(git, []byte(gitConfig), 0o600))
	for name, target := range pl.Links {
		if protect.Within(home, name) {
			err = errors.Join(err, link(name, target))
		}
	}

	shown := pl.Mounts
	pl.Mounts = []mount{{temp, temp, writable}}
	for _, name := range devices {
		pl.Mounts = append(pl.Mounts, mount{name, name, writable})
	}
	// The rest of /proc would show other processes' arguments.
	for _, name := range []string{"/proc/cpuinfo", "/proc/meminfo", "/proc/stat"} {
		if _, err := os.Stat(name); err == nil {
			pl.Mounts = append(pl.Mounts, mount{name, name, readOnly})
		}
	}
	for _, m := range shown {
		var holes []string
		for _, p := range paths {
			if p.Hidden {
				holes = append(holes, p.Name)
			}
		}
		for _, inner := range shown {
			if inner.Access == emptied && m.Access == readOnly && inner.Path != m.Path && protect.Within(m.Path, inner.Path) {
				holes = append(holes, filepath.Join(m.Source, strings.TrimPrefix(inner.Path, m.Path)))
			}
		}
		if m.Access != emptied {
			pl.grantAround(m.Source, m.Access, holes)
		}
	}
	// A search would find programs that it may not run, in place of later ones that it may.
	pl.Env["PATH"] = strings.Join(slices.DeleteFunc(filepath.SplitList(pl.Env["PATH"]), func(dir string) bool {
		real, err := filepath.EvalSymlinks(dir)
		return err == nil && filepath.IsAbs(dir) && !shows(pl.Mounts, real)
	}), ":")
	return pl, err
}

// grantAround grants name but for the holes. A folder with one in it is granted entry by entry, and cannot be listed.
func (pl *plan) grantAround(name string, a access, holes []string) {
	switch {
	case slices.ContainsFunc(holes, func(hole string) bool { return protect.Within(hole, name) }):
	case slices.ContainsFunc(holes, func(hole string) bool { return protect.Within(name, hole) }):
		entries, _ := os.ReadDir(name)
		for _, e := range entries {
			if e.IsDir() || e.Type().IsRegular() {
				pl.grantAround(filepath.Join(name, e.Name()), a, holes)
			}
		}
	default:
		pl.Mounts = append(pl.Mounts, mount{name, name, a})
	}
}
