package agent

import (
	"errors"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
)

const statusOverloaded = 529

// statusOf returns the status with which the API refused a request, or 0.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*anthropic.Error](err); ok {
		return refusal.StatusCode
	}
	return 0
}

func refusedAsInvalid(err error) bool {
	return statusOf(err) == http.StatusBadRequest
}

// refusedFor goes by the wording of a refusal, for faults that have no code in the API.
func refusedFor(err error, words string) bool {
	return refusedAsInvalid(err) && strings.Contains(err.Error(), words)
}

func refusedAsBusy(err error) bool {
	status := statusOf(err)
	return status == http.StatusTooManyRequests || status == statusOverloaded
}

// refusedBeforeWork reports whether the API is known to have done nothing for a request.
func refusedBeforeWork(err error) bool {
	status := statusOf(err)
	return status/100 == 4 || status == statusOverloaded
}
