package httpcall

import (
	"context"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/credentials"
	"github.com/toolcrib/toolcrib/tools/internal/clip"
)

type setKey struct{ provider *credentials.Provider }

// Acquire returns the function that finds the caller's credentials before a call is claimed,
// so that one who lacks them spends no approval.
func Acquire(provider *credentials.Provider) toolcrib.AcquireFunc {
	return func(ctx context.Context, _ *toolcrib.Call) (context.Context, func(), error) {
		set, err := provider.Resolve(ctx)
		return context.WithValue(ctx, setKey{provider}, set), func() {}, err
	}
}

// SetOf returns the credentials that [Acquire] has found for a handler's call.
func SetOf(ctx context.Context, provider *credentials.Provider) (*credentials.Set, error) {
	if set, ok := ctx.Value(setKey{provider}).(*credentials.Set); ok {
		return set, nil
	}
	return provider.Resolve(ctx)
}

// DoAs is like [Client.Do] with a caller's credentials. A request whose token is refused has
// had no effect, so it is sent once more with a new one.
func (c *Client) DoAs(
	ctx context.Context, provider *credentials.Provider, set *credentials.Set, r *Request, harmless bool, mask clip.MaskFunc,
) (toolcrib.Result, error) {
	for renewed := false; ; renewed = true {
		if err := provider.Authorize(ctx, set, r.Header); err != nil {
			return toolcrib.Result{}, err
		}
		resp, err := c.Send(ctx, r, harmless)
		if err != nil {
			return toolcrib.Result{}, err
		}
		result := read(resp, harmless, mask)
		result.Untrusted = true
		_ = resp.Body.Close()
		unauthorized := resp.StatusCode == http.StatusUnauthorized
		var next *credentials.Set
		if resp.StatusCode == http.StatusForbidden || unauthorized && !renewed {
			next, err = provider.Refused(ctx, set, resp)
			if err != nil {
				return toolcrib.Result{}, err
			}
		}
		if next != nil && !renewed {
			set = next
			continue
		}
		if unauthorized {
			result.Err = withAdvice(result.Err, provider.Rejected(set, resp.StatusCode))
		}
		return result, nil
	}
}

// withAdvice puts what a caller can do about their own credential, if they have one, ahead of a service's refusal.
func withAdvice(refusal, advice *toolcrib.Error) *toolcrib.Error {
	if advice == nil {
		return refusal
	}
	advice.Message += "\n\nThe service's answer: " + refusal.Message
	return advice
}

// EscaperOf returns what keeps a value one value within the named header, or nil.
func EscaperOf(header string) func(string) string {
	if http.CanonicalHeaderKey(header) == "Cookie" {
		return Escape
	}
	return nil
}

// SetHeader sets a header that holds values of set, if it can be sent.
func SetHeader(header http.Header, name, value string, set *credentials.Set) error {
	err := CheckHeader(name, value)
	if err == nil {
		header.Set(name, value)
		return nil
	}
	for _, variable := range slices.Sorted(maps.Keys(set.Values)) {
		part := set.Values[variable]
		if strings.Contains(value, part) && CheckHeader(name, part) != nil {
			return Unfit(variable, err)
		}
	}
	return toolcrib.Errorf(toolcrib.Internal, "Nothing was sent: %w.", err)
}

// Unfit returns the failure of a call in which the value of a Provider's variable cannot stand
// in its place. It avoids the form ${NAME}, which is masked where it stands for a credential.
func Unfit(variable string, why error) error {
	if path, ok := strings.CutPrefix(variable, "file:"); ok {
		return toolcrib.Errorf(toolcrib.Internal,
			"Nothing was sent, because of the text in the file %s, which an operator must correct: %w.", filepath.Base(path), why)
	}
	what := strings.TrimPrefix(variable, "caller.")
	if name, ok := strings.CutPrefix(what, "secret."); ok {
		what = "own secret " + name
	}
	return toolcrib.Errorf(toolcrib.PermissionDenied, "Nothing was sent, because of the user's %s: %w.", what, why)
}
