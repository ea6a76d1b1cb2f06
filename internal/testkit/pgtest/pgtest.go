// Package pgtest runs a private PostgreSQL server on loopback, for tests and benchmarks.
package pgtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// unprivileged is the user that runs the server in place of root, as whom it refuses to run.
const unprivileged = "nobody"

// A Server has a folder and a port of its own.
type Server struct {
	Addr string // host:port

	bin      string // the folder of PostgreSQL's programs
	dir      string
	password string
	settings []string
}

// New is [Start] for a test, at whose end the server is removed. The server does
// not sync, so it restarts quickly and still survives [Server.Crash].
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start("fsync=off")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Start makes a server with settings such as "work_mem=8MB", and waits until it answers.
func Start(settings ...string) (*Server, error) {
	bin, err := findPrograms()
	if err != nil {
		return nil, err
	}
	addr, err := freeAddress()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "pgtest-")
	if err != nil {
		return nil, err
	}
	s := &Server{Addr: addr, bin: bin, dir: dir, password: rand.Text(), settings: settings}
	if err := s.create(); err != nil {
		_ = os.RemoveAll(dir) // err says more
		return nil, err
	}
	return s, nil
}

func findPrograms() (string, error) {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 { // Debian keeps them off PATH
		return filepath.Dir(found[len(found)-1]), nil
	}
	path, err := exec.LookPath("initdb")
	return filepath.Dir(path), err
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

func (s *Server) create() error {
	if err := s.writeFile("password", s.password); err != nil {
		return err
	}
	err := s.run("initdb", "-D", "data", "-U", "toolcrib", "--pwfile=password", "-A", "scram-sha-256",
		"-E", "UTF8", "--no-locale", "--no-sync")
	if err != nil {
		return err
	}
	return s.Up()
}

// writeFile puts a file into the server's folder, and gives both to the server's user.
func (s *Server) writeFile(name, text string) error {
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return err
	}
	if os.Geteuid() != 0 {
		return nil
	}
	return exec.Command("chown", unprivileged, s.dir, path).Run()
}

// command prepares one of PostgreSQL's programs to run in the server's folder.
func (s *Server) command(program string, args ...string) *exec.Cmd {
	argv := append([]string{filepath.Join(s.bin, program)}, args...)
	if os.Geteuid() == 0 {
		argv = append([]string{"runuser", "-u", unprivileged, "--"}, argv...)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

func (s *Server) run(program string, args ...string) error {
	if out, err := s.command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

// NewDatabase makes an empty database and returns its URL.
func (s *Server) NewDatabase() (string, error) {
	name := "db_" + strings.ToLower(rand.Text())
	if err := s.Exec(s.url("postgres"), "CREATE DATABASE "+name); err != nil {
		return "", err
	}
	return s.url(name), nil
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://toolcrib:%s@%s/%s?sslmode=disable", s.password, s.Addr, database)
}

// Exec runs a script, such as a dump, in the database at a URL.
func (s *Server) Exec(address, script string) error {
	cmd := s.command("psql", "-X", "--quiet", "-v", "ON_ERROR_STOP=1", address)
	cmd.Stdin = strings.NewReader(script)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("psql: %w\n%s", err, out)
	}
	return nil
}

// DelayCommits makes each commit to the store at a URL take longer, as a slow disk or a
// distant standby would: inside the server, while the transaction holds all of its locks.
func (s *Server) DelayCommits(address string, delay time.Duration) error {
	// Each group of commits writes one receipt, and each step that numbers or seals records writes the meta row.
	const script = `
		CREATE FUNCTION delay() RETURNS TRIGGER LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(%f); RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER delay AFTER INSERT OR UPDATE ON toolcrib_receipts
			INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION delay();
		CREATE CONSTRAINT TRIGGER delay AFTER UPDATE ON toolcrib_meta
			INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION delay();`
	return s.Exec(address, fmt.Sprintf(script, delay.Seconds()))
}

// Crash stops the server at once, with no checkpoint.
func (s *Server) Crash() error { return s.run("pg_ctl", "-D", "data", "-m", "immediate", "stop") }

// Up starts the server again, and waits until it answers.
func (s *Server) Up() error {
	host, port, _ := strings.Cut(s.Addr, ":")
	options := append([]string{"-h " + host + " -p " + port, "unix_socket_directories="}, s.settings...)
	return s.run("pg_ctl", "-D", "data", "-l", "log", "-o", strings.Join(options, " -c "), "start")
}

// Close stops the server and deletes its data.
func (s *Server) Close() error {
	stopErr := s.Crash()
	removeErr := os.RemoveAll(s.dir)
	return errors.Join(stopErr, removeErr)
}
