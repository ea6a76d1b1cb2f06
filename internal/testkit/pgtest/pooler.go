package pgtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// The pool is small and hands its connections out in turn, so that a client soon meets all of them.
const poolerConfig = `
[databases]
* = host=%s port=%s

[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
`

// Pooler runs PgBouncer in transaction mode before the server until the test ends, and returns its host:port.
func (s *Server) Pooler(t testing.TB) string {
	t.Helper()
	addr, err := s.configurePooler()
	if err != nil {
		t.Fatal(err)
	}
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer" // Debian keeps it off a user's PATH
	}
	cmd := exec.Command(program, "--quiet", "pgbouncer.ini")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--user", unprivileged)
	}
	cmd.Dir = s.dir
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()         // reports the kill
	})
	if err := awaitListener(addr); err != nil {
		t.Fatal(err)
	}
	return addr
}

func (s *Server) configurePooler() (addr string, err error) {
	addr, err = freeAddress()
	if err != nil {
		return "", err
	}
	serverHost, serverPort, _ := strings.Cut(s.Addr, ":")
	host, port, _ := strings.Cut(addr, ":")
	if err := s.writeFile("pgbouncer.ini", fmt.Sprintf(poolerConfig, serverHost, serverPort, host, port)); err != nil {
		return "", err
	}
	return addr, s.writeFile("users.txt", fmt.Sprintf("%q %q\n", "toolcrib", s.password))
}

func awaitListener(addr string) error {
	deadline := time.Now().Add(30 * time.Second)
	for {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
