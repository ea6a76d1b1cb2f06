package agent

import (
	"errors"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const statusOverloaded = 529

// statusOf returns the status with which the API refused a request, or 0.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*anthropic.Error](err); ok {
		return refusal.StatusCode
	}
	return 0
}

func refusedAsInvalid(err error) bool { return statusOf(err) == http.StatusBadRequest }

// refusedFor goes by the wording, since the API has no code for these faults.
func refusedFor(err error, words string) bool {
	return refusedAsInvalid(err) && strings.Contains(err.Error(), words)
}

// learn notes what the API does not take, once a request without it has passed.
func (s *session) learn(req *request) {
	if req.unannounced {
		s.head.Frozen = true
	}
	if req.unedited {
		s.head.Editing, s.head.NoEdits = false, true
	}
}

// giveWay changes a request that the API has refused, and reports whether it could.
func (s *session) giveWay(req *request, err error) bool {
	switch {
	case !refusedAsInvalid(err):
		return false
	case s.head.TooLong:
		s.learn(req)
		req.tail = nil
		return s.makeSmaller()
	case !req.unbound && (refusedFor(err, "bound to a different conversation") || refusedFor(err, "Invalid `signature` in `thinking`")):
		req.unbound = true // as when the run has moved to another account or cloud
		s.rewrite("The API no longer takes the earlier thinking, which was removed.", unchanged)
	case req.tail != nil:
		req.unannounced, req.tail = true, nil
	case s.head.Editing && !req.unedited:
		req.unedited = true
	default:
		return false
	}
	return true
}

func unchanged(block *jsontree.Value) *jsontree.Value { return block }
