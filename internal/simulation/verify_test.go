//go:build unix && !race

package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
)

// maxReported is the most tasks whose failures are shown.
const maxReported = 10

// evidence is all that is known of a task at the end.
type evidence struct {
	*task
	receipts []string
	records  []toolcrib.AuditRecord
}

// verify checks every task, and returns a summary of what happened.
func (s *simulation) verify() string {
	trail := s.cluster.trail()
	totals := map[string]int{}
	failed := 0
	for _, task := range s.tasks {
		e := evidence{task: task, receipts: s.ledger.receiptsOf(task), records: trail[task.number]}
		e.addTo(totals)
		if err := s.check(e); err != nil {
			failed++
			if failed <= maxReported {
				s.t.Errorf("%v\n%s", err, e)
			}
		}
	}
	if failed > 0 {
		s.t.Errorf("%d of %d tasks went wrong", failed, len(s.tasks))
	}
	// Without these, the checks would hold for a server that notices no drop and keeps no state.
	for _, needed := range []string{savedRepeats, answersWithState} {
		if totals[needed] == 0 {
			s.t.Errorf("there were no %s", needed)
		}
	}

	for _, kind := range faultCycle {
		totals[string(kind)] = s.count(kind)
	}
	var summary strings.Builder
	for _, what := range slices.Sorted(maps.Keys(totals)) {
		fmt.Fprintf(&summary, "\n%7d %s", totals[what], what)
	}
	return summary.String()
}

func (s *simulation) check(e evidence) error {
	if err := s.checkIsolation(e); err != nil {
		return err
	}
	for _, a := range e.attempts {
		if a.outcome == broken && !a.process.killed.Load() {
			return errors.New("a living server gave no answer")
		}
	}
	if e.behaviour == reads {
		return s.checkRead(e)
	}
	return errors.Join(e.checkEffects(), s.checkAnswers(e), s.checkTrail(e))
}

// checkIsolation looks at every response, even one that its client no longer read.
func (s *simulation) checkIsolation(e evidence) error {
	receivers := map[string]int{} // by receipt
	for _, a := range e.attempts {
		for _, number := range tasksIn(a.text) {
			if !s.tasks[number].belongsTo(a.caller) {
				return fmt.Errorf("%s saw task %d, which is another's", callerName(a.caller), number)
			}
		}
		if a.outcome != succeeded {
			continue
		}
		if other, given := receivers[a.heading()]; given && other != a.caller {
			return errors.New("two callers got the same receipt")
		}
		receivers[a.heading()] = a.caller
	}
	for _, record := range e.records {
		isCaller := func(a attempt) bool { return record.Caller == "token:"+callerName(a.caller) }
		if !slices.ContainsFunc(e.attempts, isCaller) {
			return errors.New("the trail names another caller")
		}
	}
	return nil
}

func (s *simulation) checkRead(e evidence) error {
	answer := e.answers[0]
	if answer.outcome != succeeded || answer.heading() != "notes for "+e.name() {
		return errors.New("a read did not get its result")
	}
	// The records of reads are written in batches, after the answer.
	mayBeLost := answer.process.killed.Load() || s.db.losesReads() && s.during(outage, answer.start, time.Now())
	if e.recorded(toolcrib.OutcomeOK) == 0 && !mayBeLost {
		return errors.New("a read is not in the trail")
	}
	return nil
}

// calls returns how many calls the server had reason to see in the task. That is as many
// as the clients meant, and one more if a result was written to a socket that had just been
// closed: that counts as delivered, so the retry was a new call.
func (e evidence) calls() int {
	if e.behaviour != drops && e.deliveredAfterDrop() {
		return len(e.answers) + 1
	}
	return len(e.answers)
}

func (e evidence) deliveredAfterDrop() bool {
	return slices.ContainsFunc(e.attempts, func(a attempt) bool { return a.dropped && a.outcome == succeeded })
}

func (e evidence) checkEffects() error {
	if len(e.receipts) > e.calls() {
		return errors.New("a write was repeated")
	}
	return nil
}

func (s *simulation) checkAnswers(e evidence) error {
	for _, a := range e.answers {
		switch {
		case a.outcome == succeeded && !slices.Contains(e.receipts, a.heading()):
			return errors.New("a client got a receipt that is not in the ledger")
		case a.outcome == asks && e.recorded(string(toolcrib.OutcomeUnknown)) == 0:
			return errors.New("a call asks for approval, and the trail has no unknown outcome")
		case a.outcome != succeeded && a.outcome != asks:
			return errors.New("a write got no answer that settles it")
		}
	}
	if e.behaviour != repeats || len(e.answers) < 2 || e.answers[0].heading() != e.answers[1].heading() {
		return nil
	}
	// A server that is killed just after it has sent a result cannot store that it did,
	// and a database that crashes may forget it.
	if s.during(kill, e.start, e.end) || s.during(outage, e.start, e.end) {
		return nil
	}
	return errors.New("a repeat after a delivered result did not run")
}

func (s *simulation) checkTrail(e evidence) error {
	done := e.recorded(toolcrib.OutcomeOK)
	doubtful := e.recorded(string(toolcrib.OutcomeUnknown))
	asked := slices.ContainsFunc(e.answers, func(a attempt) bool { return a.outcome == asks })
	toldUnknown := slices.ContainsFunc(e.attempts, func(a attempt) bool { return a.outcome == unknown })
	cutOff := slices.ContainsFunc(e.attempts, func(a attempt) bool { return a.outcome == broken })
	// An outcome that the store could not take is only in the memory of its process.
	diedWithOutcome := slices.ContainsFunc(e.attempts, func(a attempt) bool {
		return a.process.killed.Load() && s.during(outage, a.start, a.end)
	})

	switch {
	case done > len(e.receipts):
		return errors.New("the trail has more successes than the ledger has effects")
	case done+doubtful > e.calls():
		return errors.New("the trail has a call twice")
	case toldUnknown && e.behaviour != hangs:
		return errors.New("a living server that met no time-out answered outcome_unknown")
	case diedWithOutcome:
		return nil
	case done+doubtful < len(e.receipts):
		return errors.New("an effect is not in the trail")
	case doubtful > 0 && !cutOff && e.behaviour != hangs:
		return errors.New("an outcome is unknown, with no kill and no time-out")
	case doubtful > 0 && !asked:
		return errors.New("an outcome is unknown, and its client was not told")
	}
	return nil
}

func (e evidence) recorded(outcome string) int {
	count := 0
	for _, record := range e.records {
		if record.Outcome == outcome {
			count++
		}
	}
	return count
}

// The totals that must not be zero.
const (
	savedRepeats     = "retries after a time-out that got the first result"
	answersWithState = "reads that showed earlier notes"
)

func (e evidence) addTo(totals map[string]int) {
	totals["requests"] += len(e.attempts)
	totals["effects"] += len(e.receipts)
	unknowns := e.recorded(string(toolcrib.OutcomeUnknown))
	if e.behaviour == hangs {
		totals["unknown outcomes after an upstream's time-out"] += unknowns
	} else {
		totals["other unknown outcomes"] += unknowns
	}
	count := func(what string, happened bool) {
		if happened {
			totals[what]++
		}
	}
	answer := e.answers[0]
	unrecorded := e.recorded(toolcrib.OutcomeOK) == 0
	count(savedRepeats, e.behaviour == timesOut && answer.outcome == succeeded && !e.deliveredAfterDrop())
	count(answersWithState, e.behaviour == reads && len(tasksIn(answer.text)) > 1)
	count("results written to a socket that had just timed out", e.calls() > len(e.answers))
	count("reads whose record a kill or a crash lost", e.behaviour == reads && unrecorded)
	count("answered writes whose outcome died with their process",
		e.behaviour != reads && answer.outcome == succeeded && unrecorded)
}

func (e evidence) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s of %s, which %s; the ledger has %q", e.name(), e.tool, e.behaviour, e.receipts)
	const shown = 10
	for _, a := range e.attempts[max(len(e.attempts)-shown, 0):] {
		fmt.Fprintf(&b, "\n  request: %s", a)
	}
	for _, r := range e.records[max(len(e.records)-shown, 0):] {
		fmt.Fprintf(&b, "\n  trail: %s at %s: %s %.200q", r.Caller, r.Time.Format(time.StampMilli), r.Outcome, r.Error)
	}
	return b.String()
}
