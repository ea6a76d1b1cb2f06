package sandbox

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/protect"
)

// system is what every sandbox may read. Most of /etc is left out, since services keep their secrets there.
const system = `
	/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /etc/alternatives /etc/ld.so.* /etc/ld-musl*
	/etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/resolv.conf /etc/protocols /etc/services
	/etc/localtime /etc/timezone /etc/locale.alias /etc/os-release /etc/debian_version /etc/mime.types
	/etc/magic /etc/terminfo /etc/fonts /etc/java* /etc/python* /etc/perl /etc/php /etc/R /etc/maven/m2.conf
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
	/etc/pki/ca-trust /etc/pki/tls/certs`

// A plan is all that the helper needs to know.
type plan struct {
	Argv    []string
	Env     map[string]string
	InPlace bool // there are no namespaces, and Mounts are Landlock's rules
	Dir     string
	Network bool
	Listen  int
	Limits  Limits
	Links   map[string]string // such as /bin, where that leads into /usr
	Mounts  []mount           // a folder comes before what lies in it
}

type mount struct {
	Path   string
	Source string // none if emptied or hidden
	Access access
}

// Of two mounts on one path, the later access wins.
type access int

const (
	emptied access = iota // holds only the mounts that are made in it
	writable
	readOnly
	hidden
)

// newPlan lays out what is shown, with the given HOME and other default variables. Nothing is protected yet.
func newPlan(spec Spec, home string, env map[string]string) *plan {
	workspace := spec.Protect.Workspace
	pl := &plan{
		Argv:    spec.Argv,
		Env:     env,
		Dir:     workspace,
		Network: spec.Network,
		Listen:  spec.Listen,
		Limits:  spec.Limits,
		Mounts:  []mount{{workspace, workspace, writable}},
		Links:   map[string]string{},
	}
	env["HOME"] = home
	for _, name := range []string{"USER", "LOGNAME", "TZ", "LANG", "LC_ALL", "LC_CTYPE"} {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	maps.Copy(env, spec.Env)

	private := slices.Concat(homeFolders(), spec.Protect.Others)
	slices.Sort(private)
	for pattern := range strings.FieldsSeq(system) {
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			pl.show(name, private)
		}
	}
	for _, name := range append(slices.Sorted(slices.Values(spec.Read)), spec.Argv[0]) {
		pl.show(name, private)
		// A link in what is shown already, such as /usr/local/go, needs its target.
		if real, err := filepath.EvalSymlinks(name); err == nil {
			pl.show(real, private)
		}
	}
	pl.linkHome(home, spec.Read)
	return pl
}

// homeFolders returns the real paths of the user's home and of the usual places for other people's, outer ones first.
func homeFolders() (homes []string) {
	own, _ := os.UserHomeDir()
	for _, name := range []string{own, "/home", "/root", "/usr/home"} {
		real, err := filepath.EvalSymlinks(name)
		// Accounts such as daemon and bin have a folder of the system for a home.
		systemDirs := []string{"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/local", "/usr/share"}
		if err == nil && !slices.Contains(systemDirs, real) {
			homes = append(homes, real)
		}
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}

// checkLinks refuses names that lead through a symbolic link in the workspace, since nothing can be mounted on a link.
func checkLinks(spec Spec) error {
	for _, name := range slices.Concat(spec.Protect.Hidden, spec.Protect.ReadOnly, spec.Read) {
		_, links, err := protect.Resolve(name)
		if err != nil {
			return err
		}
		for _, link := range links {
			if protect.Within(spec.Protect.Workspace, link) {
				return fmt.Errorf(
					"%s is a symbolic link in the workspace, so a command could point it elsewhere; name "+
						"its target instead, or narrow the workspace",
					link,
				)
			}
		}
	}
	return nil
}

// show makes name readable, unless it is already, but not the private folders that lie in it:
// homes and other callers' workspaces. Outer ones must come first.
func (pl *plan) show(name string, private []string) {
	source, err := filepath.EvalSymlinks(name)
	top, _, _ := strings.Cut(name[1:], "/")
	if err != nil || pl.Links["/"+top] != "" || shows(pl.Mounts, name) {
		return
	}
	if name == "/"+top && protect.Within("/usr", source) && source != name {
		pl.Links[name] = source
		return
	}
	pl.Mounts = append(pl.Mounts, mount{name, source, readOnly})
	for _, dir := range private {
		at := filepath.Join(name, strings.TrimPrefix(dir, source))
		if dir == source || !protect.Within(source, dir) || innermost(pl.Mounts, at).Path != name {
			continue
		}
		// Only what exists can be covered. What we cannot make now will not be made for a caller later.
		if err := os.MkdirAll(dir, 0o700); err == nil {
			pl.Mounts = append(pl.Mounts, mount{Path: at, Access: emptied})
		}
	}
}

// innermost returns the mount that a name is found in, or else an emptied one.
func innermost(mounts []mount, name string) (in mount) {
	for _, m := range mounts {
		if protect.Within(m.Path, name) && len(m.Path) >= len(in.Path) {
			in = m
		}
	}
	return in
}

func shows(mounts []mount, name string) bool { return innermost(mounts, name).Source != "" }

// linkHome links each listed path in the user's home into the sandbox's home, where toolchains look for it.
func (pl *plan) linkHome(home string, read []string) {
	own, _ := os.UserHomeDir()
	for _, name := range read {
		inHome := name != own && protect.Within(own, name)
		parentLinked := slices.ContainsFunc(read, func(dir string) bool {
			return dir != name && protect.Within(dir, name) && !protect.Within(dir, own)
		})
		if inHome && !parentLinked {
			rel, _ := filepath.Rel(own, name)
			pl.Links[filepath.Join(home, rel)] = name
		}
	}
}
