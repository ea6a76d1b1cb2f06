//go:build interop

package store_test

import (
	"bytes"
	"database/sql"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/pgtest"
	"github.com/toolcrib/toolcrib/store"
	"github.com/toolcrib/toolcrib/store/storetest"
)

func TestInteropPostgres(t *testing.T) {
	server := pgtest.New(t)
	fresh := func() string { return must(server.NewDatabase()) }

	t.Run("Contract", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) (a, b toolcrib.Store) {
			address := fresh()
			return open(t, address), borrow(t, "pgx", address+"&default_transaction_isolation=repeatable%20read")
		})
	})
	t.Run("Summaries", func(t *testing.T) { checkSummaries(t, open(t, fresh())) })
	t.Run("Sweep", func(t *testing.T) { checkSweep(t, open(t, fresh())) })
	t.Run("OpenAtOnce", func(t *testing.T) { checkOpenAtOnce(t, fresh()) })
	t.Run("LostAnswer", func(t *testing.T) { checkLostAnswer(t, server, fresh()) })
	t.Run("Restart", func(t *testing.T) { checkRestart(t, server, fresh()) })

	t.Run("Newer", func(t *testing.T) {
		address := fresh()
		db, raw := open(t, address), must(sql.Open("pgx", address))
		defer raw.Close()
		must(raw.Exec(`UPDATE toolcrib_meta SET format = 99`))
		_, opening := store.Open(t.Context(), address)
		if writing := db.Commit(t.Context(), counter("n", 0)); !errors.Is(opening, store.ErrNewer) || !errors.Is(writing, store.ErrNewer) {
			t.Errorf("got %v and %v", opening, writing)
		}
	})
	t.Run("NoPasswordInErrors", func(t *testing.T) {
		for _, password := range []string{"wrong-word", "wrong-word/%zz"} {
			_, err := store.Open(t.Context(), "postgres://toolcrib:"+password+"@"+server.Addr+"/postgres")
			if err == nil || strings.Contains(err.Error(), "wrong-word") {
				t.Errorf("got %v", err)
			}
		}
	})
}

// counter moves a record on from a version, and audits that.
func counter(key string, from int64) *toolcrib.Batch {
	return &toolcrib.Batch{
		If: []toolcrib.Condition{{Key: key, Version: from}}, Put: []toolcrib.Record{{Key: key, Version: from + 1}},
		Audit: []toolcrib.AuditRecord{{Tool: key}},
	}
}

// checkLostAnswer drops the connection after the server has got a commit.
func checkLostAnswer(t *testing.T, server *pgtest.Server, address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	var armed atomic.Bool
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream := must(net.Dial("tcp", server.Addr))
			go func() { _, _ = io.Copy(upstream, client); upstream.Close() }()
			go func() {
				defer client.Close()
				buf := make([]byte, 1<<16)
				for {
					n, err := upstream.Read(buf)
					// The end of an answer, which comes once the transaction has committed.
					if err != nil || bytes.Contains(buf[:n], []byte("SELECT 1\x00Z")) && armed.CompareAndSwap(true, false) {
						return
					}
					_, _ = client.Write(buf[:n])
				}
			}()
		}
	}()
	db := open(t, strings.Replace(address, server.Addr, listener.Addr().String(), 1))
	for from := range int64(3) {
		armed.Store(true)
		if err := db.Commit(t.Context(), counter("n", from)); err != nil || armed.Load() {
			t.Fatalf("commit %d: %v; its answer was lost: %v", from, err, !armed.Load())
		}
	}
	if trail := must(db.Audit(t.Context(), toolcrib.AuditQuery{})); len(trail) != 3 {
		t.Errorf("three commits left %d audit records", len(trail))
	}
}

// checkRestart crashes the server under two replicas. Each commit must count exactly once.
func checkRestart(t *testing.T, server *pgtest.Server, address string) {
	replicas := []*store.DB{open(t, address), open(t, address)}
	restarted := make(chan struct{})
	var stop atomic.Bool
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			db, key, acknowledged := replicas[i%2], strconv.Itoa(i), int64(0)
			var err error
			for err == nil && !stop.Load() {
				if err = db.Commit(t.Context(), counter(key, acknowledged)); err == nil {
					acknowledged++
				}
			}
			<-restarted
			extra := int64(len(must(db.Audit(t.Context(), toolcrib.AuditQuery{Tool: key})))) - acknowledged
			if errors.Is(err, toolcrib.ErrConflict) || extra != 0 && (extra != 1 || !errors.Is(err, store.ErrUnconfirmed)) {
				t.Errorf("writer %d: %d commits left %d more audit records; %v", i, acknowledged, extra, err)
			} else if err != nil {
				t.Logf("the restart took longer than a commit waits: %v", err)
			}
		})
	}
	for range 2 {
		time.Sleep(300 * time.Millisecond)
		if err := errors.Join(server.Crash(), server.Up()); err != nil {
			t.Error(err)
		}
	}
	time.Sleep(300 * time.Millisecond)
	stop.Store(true)
	close(restarted)
	wg.Wait()
}
