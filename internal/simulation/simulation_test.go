//go:build unix && !race

package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"
)

var (
	callCount = flag.Int("calls", 1600, "how many calls to make, not counting retries")
	seed      = flag.Uint64("seed", 1, "the seed of the calls and the faults")
)

const (
	callerCount   = 20
	workerCount   = 40
	callsPerFault = 400
)

func TestMain(m *testing.M) {
	if ledgerURL := os.Getenv(ledgerVariable); ledgerURL != "" {
		serveNotesOnStdio(ledgerURL)
		return
	}
	os.Exit(m.Run())
}

func TestSQLite(t *testing.T) {
	simulate(t, newSQLite(t), 1)
}

// A simulation is one run.
type simulation struct {
	t       *testing.T
	tasks   []*task
	ledger  *ledger
	cluster *cluster
	db      database

	faults []fault // read once the last has ended
}

func simulate(t *testing.T, db database, replicas int) {
	if testing.Short() {
		t.Skip("it waits for the calls of a killed process to be found lost")
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	s := &simulation{t: t, tasks: planTasks(random, *callCount), db: db}
	s.ledger = startLedger(t, s.tasks)
	s.cluster = startCluster(t, db.address(), s.ledger.url, replicas)

	start := time.Now()
	s.run(random)
	took := time.Since(start)
	s.cluster.stop()
	t.Logf("seed %d, %d calls in %s: %s", *seed, *callCount, took.Round(time.Second), s.verify())
}

// run performs all tasks. The faults come one at a time, while the tasks go on.
func (s *simulation) run(random *rand.Rand) {
	var working, injecting sync.WaitGroup
	workers := make(chan struct{}, workerCount)
	for i, task := range s.tasks {
		if i > 0 && i%callsPerFault == 0 {
			injecting.Wait()
			injecting.Go(func() { s.inject(random) })
		}
		if s.t.Failed() {
			s.tasks = s.tasks[:i]
			break
		}
		workers <- struct{}{}
		task.freeWorker = sync.OnceFunc(func() { <-workers })
		working.Go(func() { s.perform(task) })
	}
	injecting.Wait()
	working.Wait()
}

// callerName is the name of a caller's token.
func callerName(caller int) string { return fmt.Sprintf("user%02d", caller) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
