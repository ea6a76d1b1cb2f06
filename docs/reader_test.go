package docs_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/toolcrib/toolcrib/claudetest"
)

// A reader follows one page, in a home folder of its own.
type reader struct {
	t       *testing.T
	page    *page
	home    string
	env     []string
	files   map[string]string // of the fixture
	skipped string
	// latest maps the start of an id to the last one that a command printed, and a
	// port of the page to the one that stands in for it.
	latest sync.Map
}

// newReader sets the scene for a page, and returns the script of its fixture.
func newReader(t *testing.T, p *page) (r *reader, script string) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	r = &reader{t: t, page: p, home: home, files: map[string]string{}}
	for _, name := range []string{"all", p.name} {
		archive, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		check(t, err)
		for _, f := range archive.Files {
			r.files[f.Name] = string(f.Data)
			check(t, r.save(f.Name, string(f.Data)))
		}
		script = string(archive.Comment)
	}
	if base := r.files["base.yaml"]; base != "" {
		check(t, r.save("toolcrib.yaml", base))
	}

	repo, err := filepath.Abs("..")
	check(t, err)
	web := r.startWeb()
	r.env = []string{
		"HOME=" + home, "REPO=" + repo, "WEB=" + web, "PATH=" + readerPath(t),
		"HTTP_PROXY=" + web, "HTTPS_PROXY=" + web, "ANTHROPIC_BASE_URL=" + r.startModel(), "GORACE=atexit_sleep_ms=0",
	}
	for _, s := range p.snippets {
		for _, m := range regexp.MustCompile(`\$\{([A-Z_]+)\}`).FindAllStringSubmatch(s.text, -1) {
			if strings.HasSuffix(m[1], "_URL") {
				r.env = append(r.env, m[1]+"="+web)
			} else {
				r.env = append(r.env, m[1]+"=a-dummy-for-"+m[1])
			}
		}
	}
	return r, script
}

// readerPath returns a PATH on which toolcrib and the stand-ins come before the system's programs.
func readerPath(t *testing.T) string {
	var dirs []string
	for _, name := range append(slices.Sorted(maps.Keys(standIns)), "toolcrib") {
		program, err := exec.LookPath(name)
		check(t, err)
		dirs = append(dirs, filepath.Dir(program))
	}
	return strings.Join(append(slices.Compact(dirs), "/usr/bin", "/bin"), string(os.PathListSeparator))
}

// A stand-in is a copy of the test binary, so any other content is the real program.
func TestReadersGetTheStandIns(t *testing.T) {
	self, err := os.Executable()
	check(t, err)
	want, err := os.ReadFile(self)
	check(t, err)
	t.Setenv("PATH", readerPath(t))
	for name := range standIns {
		program, err := exec.LookPath(name)
		check(t, err)
		got, err := os.ReadFile(program)
		check(t, err)
		if !bytes.Equal(got, want) {
			t.Errorf("a snippet would run the real %s", program)
		}
	}
}

func (r *reader) save(name, text string) error {
	path := filepath.Join(r.home, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
}

// startWeb stands in for every API, and keeps the last body that it got in the file "posted".
// It is the proxy too, so that a request for another machine goes no further.
func (r *reader) startWeb() (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !strings.HasPrefix(req.RequestURI, "/") {
			r.t.Errorf("a snippet reaches for %s; replace that in its fixture", req.RequestURI)
			w.WriteHeader(http.StatusForbidden)
		} else if body, _ := io.ReadAll(req.Body); len(body) > 0 {
			if err := r.save("posted", string(body)); err != nil {
				r.t.Error(err)
			}
		}
	}))
	r.t.Cleanup(server.Close)
	return server.URL
}

// startModel stands in for Claude, and plays the fixture's model.json.
func (r *reader) startModel() (url string) {
	turns, err := claudetest.ParseScript([]byte(r.files["model.json"]))
	check(r.t, err)
	server, err := claudetest.Play(turns)
	check(r.t, err)
	r.t.Cleanup(server.Close)
	return server.URL
}
