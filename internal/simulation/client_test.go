//go:build unix && !race

package simulation

import (
	"math/rand/v2"
	"sync"
	"time"
)

// perform acts as the task's client, until each call that it meant to make has an answer.
func (s *simulation) perform(task *task) {
	defer task.freeWorker()
	task.start = time.Now()
	switch task.behaviour {
	case reads, waits:
		s.call(task, task.caller, task.random)
	case repeats:
		if first := s.call(task, task.caller, task.random); first.outcome == succeeded {
			s.call(task, task.caller, task.random)
		}
	case hangs:
		s.call(task, task.caller, task.random)
		close(task.release)
	case drops:
		s.dropAndRetry(task)
	case timesOut, isCopied:
		s.timeOutAndRetry(task)
	}
	task.end = time.Now()
}

// call retries until the call has succeeded or needs a person. It retries even after
// outcome_unknown, as a careless model would.
func (s *simulation) call(task *task, caller int, random *rand.Rand) attempt {
	for start := time.Now(); ; {
		a := s.cluster.send(random, caller, task).wait()
		task.noteAttempt(a)
		isFinal := a.outcome == succeeded || a.outcome == asks || a.outcome == unexpected
		if isFinal || time.Since(start) > patience {
			task.noteAnswer(a)
			return a
		}
		if a.outcome == broken {
			task.freeWorker()
		}
		if a.outcome == notRun {
			time.Sleep(between(random, time.Millisecond, 100*time.Millisecond))
		}
	}
}

// dropAndRetry lets the dropped request end before it retries. Otherwise the retry could
// overtake it and be answered, and no server can tell what follows from a new call.
func (s *simulation) dropAndRetry(task *task) {
	r := s.cluster.send(task.random, task.caller, task)
	time.Sleep(between(task.random, 0, 30*time.Millisecond))
	r.drop()
	a := r.wait()
	task.noteAttempt(a)
	if a.outcome == succeeded {
		task.noteAnswer(a) // the result was sent before the server saw the drop
		return
	}
	if a.outcome == broken {
		task.freeWorker()
	}
	s.call(task, task.caller, task.random)
}

// timeOutAndRetry retries while the upstream still works on the first request.
func (s *simulation) timeOutAndRetry(task *task) {
	r := s.cluster.send(task.random, task.caller, task)
	select {
	case <-task.upstreamBegan:
	case <-r.done:
	}
	time.Sleep(between(task.random, 200*time.Millisecond, 400*time.Millisecond))
	r.drop()

	var others sync.WaitGroup
	upstreamNeeds := between(task.random, 0, 200*time.Millisecond)
	time.AfterFunc(upstreamNeeds, func() { close(task.release) })
	others.Go(func() {
		a := r.wait()
		task.noteAttempt(a)
		if a.outcome == broken {
			task.freeWorker()
		}
	})
	if task.behaviour == isCopied {
		random := rand.New(rand.NewPCG(task.random.Uint64(), 0))
		others.Go(func() { s.call(task, task.copier(), random) })
	}
	s.call(task, task.caller, task.random)
	others.Wait()
}

func (t *task) noteAttempt(a attempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.attempts = append(t.attempts, a)
}

func (t *task) noteAnswer(a attempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answers = append(t.answers, a)
}
