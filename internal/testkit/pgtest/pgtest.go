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
)

// A Server has a folder and a port of its own.
type Server struct {
	Addr     string // host:port
	bin, dir string
	password string
	settings []string
}

// New is [Start] for a test, at whose end the server is removed. It does not
// sync, which a crash of the server alone does not need, so that it restarts quickly.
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
func Start(settings ...string) (_ *Server, err error) {
	s := &Server{password: rand.Text(), settings: settings}
	if s.bin, err = findPrograms(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.Addr = listener.Addr().String()
	if err := listener.Close(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "pgtest-"); err != nil {
		return nil, err
	}
	err = os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.password), 0o600)
	if err == nil && os.Geteuid() == 0 {
		err = exec.Command("chown", "-R", "nobody", s.dir).Run()
	}
	if err == nil {
		err = s.run("initdb", "-D", "data", "-U", "toolcrib", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
	}
	if err == nil {
		err = s.Up()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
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

func (s *Server) run(program string, args ...string) error {
	argv := append([]string{filepath.Join(s.bin, program)}, args...)
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		argv = append([]string{"runuser", "-u", "nobody", "--"}, argv...)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=" + os.Getenv("PATH")}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

// NewDatabase makes an empty database and returns its URL.
func (s *Server) NewDatabase() (string, error) {
	name := "db_" + strings.ToLower(rand.Text())
	return s.url(name), s.run("psql", "-X", "-c", "CREATE DATABASE "+name, s.url("postgres"))
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://toolcrib:%s@%s/%s?sslmode=disable", s.password, s.Addr, database)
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
func (s *Server) Close() error { return errors.Join(s.Crash(), os.RemoveAll(s.dir)) }
