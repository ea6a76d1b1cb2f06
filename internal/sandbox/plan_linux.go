package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/protect"
)

// system is what every sandbox may read. Most of /etc is left out, since services keep their secrets there.
const system = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store
	/etc/alternatives /etc/ld.so.* /etc/ld-musl* /etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/resolv.conf
	/etc/protocols /etc/services /etc/localtime /etc/timezone /etc/locale.alias /etc/os-release /etc/debian_version
	/etc/mime.types /etc/magic /etc/terminfo /etc/fonts /etc/java* /etc/python* /etc/perl /etc/php /etc/R /etc/maven/m2.conf
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies /etc/pki/ca-trust /etc/pki/tls/certs`

// A plan is all that the helper needs to know.
type plan struct {
	Argv, Env []string
	Dir       string
	Network   bool
	Listen    int
	Links     map[string]string // such as /bin, where that leads into /usr
	Mounts    []mount           // a folder comes before what lies in it
}

type mount struct {
	Path   string
	Source string
	Access access
}

// Of two mounts on one path, the later access wins.
type access int

const (
	writable access = iota
	readOnly
	hidden
)

func (pl *plan) layOut(spec Spec, g *guard) error {
	workspace := spec.Protect.Workspace
	if err := checkLinks(workspace, slices.Concat(spec.Protect.Hidden, spec.Protect.ReadOnly, spec.Read)); err != nil {
		return err
	}
	paths, err := spec.Protect.Paths()
	if err != nil {
		return err
	}
	pl.Mounts, pl.Links = []mount{{workspace, workspace, writable}}, map[string]string{}
	for pattern := range strings.FieldsSeq(system) {
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			pl.show(name)
		}
	}
	for _, name := range append(slices.Sorted(slices.Values(spec.Read)), spec.Argv[0]) {
		pl.show(name)
		// A link in what is shown already, such as /usr/local/go, needs its target.
		if real, err := filepath.EvalSymlinks(name); err == nil {
			pl.show(real)
		}
	}
	pl.linkHome(spec.Read)

	shown := slices.Clone(pl.Mounts)
	for _, p := range slices.Concat(paths, hardLinks(workspace, paths)) {
		if slices.ContainsFunc(paths, func(dir protect.Path) bool {
			return dir.Hidden && dir.Name != p.Name && protect.Within(dir.Name, p.Name)
		}) {
			continue
		}
		if err := pl.cover(p, shown, g); err != nil {
			return fmt.Errorf("cannot protect %s: %w", p.Name, err)
		}
	}
	slices.SortFunc(pl.Mounts, func(a, b mount) int { return cmp.Or(strings.Compare(a.Path, b.Path), int(a.Access-b.Access)) })
	pl.Mounts = slices.Compact(pl.Mounts)
	// Nothing is mounted inside what is hidden, and nothing inside what is read-only becomes writable again.
	for _, outer := range slices.Clone(pl.Mounts) {
		pl.Mounts = slices.DeleteFunc(pl.Mounts, func(m mount) bool {
			locked := outer.Access == hidden || outer.Access == readOnly && m.Access == writable && protect.Within(workspace, outer.Path)
			return locked && m != outer && protect.Within(outer.Path, m.Path)
		})
	}
	return nil
}

// checkLinks refuses names that lead through a symbolic link in the workspace, since nothing can be mounted on a link.
func checkLinks(workspace string, names []string) error {
	for _, name := range names {
		_, links, err := protect.Resolve(name)
		if err != nil {
			return err
		}
		for _, link := range links {
			if protect.Within(workspace, link) {
				return fmt.Errorf("%s is a symbolic link in the workspace, so a command could point it elsewhere; name its target instead, or narrow the workspace", link)
			}
		}
	}
	return nil
}

// show makes name readable, unless it is already.
func (pl *plan) show(name string) {
	source, err := filepath.EvalSymlinks(name)
	top, _, _ := strings.Cut(name[1:], "/")
	switch {
	case err != nil, pl.Links["/"+top] != "", slices.ContainsFunc(pl.Mounts, func(m mount) bool { return protect.Within(m.Path, name) }):
	case name == "/"+top && protect.Within("/usr", source) && source != name:
		pl.Links[name] = source
	default:
		pl.Mounts = append(pl.Mounts, mount{name, source, readOnly})
	}
}

// linkHome gives what is listed of the user's home the same place in the sandbox's, where toolchains look for it.
func (pl *plan) linkHome(read []string) {
	own, _ := os.UserHomeDir()
	for _, name := range read {
		inside := func(dir string) bool { return dir != name && protect.Within(dir, name) }
		if rel, _ := filepath.Rel(own, name); inside(own) && !slices.ContainsFunc(read, func(dir string) bool { return inside(dir) && !protect.Within(dir, own) }) {
			pl.Links[filepath.Join(home, rel)] = name
		}
	}
}

// cover protects p wherever one of the shown mounts would expose it.
func (pl *plan) cover(p protect.Path, shown []mount, g *guard) error {
	for _, m := range shown {
		if p.Hidden && m.Source != p.Name && protect.Within(p.Name, m.Source) {
			pl.Mounts = append(pl.Mounts, mount{Path: m.Path, Access: hidden})
		}
		if !protect.Within(m.Source, p.Name) || m.Access == readOnly && !p.Hidden {
			continue
		}
		if err := g.hold(p); err != nil {
			if _, absent := os.Lstat(p.Name); m.Access == readOnly && absent != nil {
				continue // what we cannot create there, we will not write either
			}
			return err
		}
		cover := mount{filepath.Join(m.Path, strings.TrimPrefix(p.Name, m.Source)), p.Name, readOnly}
		if p.Hidden {
			cover.Source, cover.Access = "", hidden
		}
		pl.Mounts = append(pl.Mounts, cover)
		for dir := filepath.Dir(p.Name); protect.Within(m.Source, dir) && dir != m.Source; dir = filepath.Dir(dir) {
			if err := g.hold(protect.Path{Name: dir, Dir: true}); err != nil {
				return err
			}
			if m.Access == writable {
				pl.Mounts = append(pl.Mounts, mount{dir, dir, writable}) // a mount point cannot be renamed
			}
		}
	}
	return nil
}

// hardLinks finds the other names that protected files have in the workspace.
// New ones cannot be made from inside, as a link cannot cross mounts.
func hardLinks(workspace string, paths []protect.Path) []protect.Path {
	type file struct {
		fs.FileInfo
		hidden bool
	}
	var linked []file
	for _, p := range paths {
		if !p.Home {
			protect.EachLinked(p.Name, func(_ string, info fs.FileInfo) { linked = append(linked, file{info, p.Hidden}) })
		}
	}
	if len(linked) == 0 {
		return nil
	}
	var others []protect.Path
	protect.EachLinked(workspace, func(name string, info fs.FileInfo) {
		for _, f := range linked {
			if os.SameFile(f.FileInfo, info) {
				others = append(others, protect.Path{Name: name, Hidden: f.hidden})
			}
		}
	})
	return others
}
