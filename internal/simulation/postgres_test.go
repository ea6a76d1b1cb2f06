//go:build interop && unix && !race

package simulation

import (
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/testkit/pgtest"
)

func TestInteropTwoReplicas(t *testing.T) {
	server := pgtest.New(t)
	simulate(t, &postgres{server: server, url: must(server.NewDatabase())}, 2)
}

// A postgres is interrupted by a crash.
type postgres struct {
	server *pgtest.Server
	url    string
}

func (p *postgres) address() string { return p.url }

// The records of reads are committed without waiting for the disk.
func (*postgres) losesReads() bool { return true }

func (p *postgres) interrupt(length time.Duration) error {
	if err := p.server.Crash(); err != nil {
		return err
	}
	time.Sleep(length)
	return p.server.Up()
}
