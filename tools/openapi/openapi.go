// Package openapi makes a tool of each operation in an OpenAPI 3 or Swagger 2.0 document.
//
// A tool's input is flat: the operation's parameters and the properties of its
// body side by side. GET, HEAD and OPTIONS are reads and DELETE is destructive.
// All but reads wait for approval, unless policy says otherwise.
package openapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/credentials"
	"github.com/toolcrib/toolcrib/internal/credential"
	"github.com/toolcrib/toolcrib/tools/internal/clip"
	"github.com/toolcrib/toolcrib/tools/internal/httpcall"
)

// Options choose operations and say how to reach them.
type Options struct {
	// BaseURL replaces the document's servers.
	BaseURL string
	// Prefix starts each tool's name. If nil it is the service's name.
	Prefix *string

	// An operation becomes a tool if it has one of Tags or matches one of Include,
	// or if both are nil, unless it matches one of Exclude. Patterns are globs
	// in any letter case, and match the operationId or a method and path such as "GET /pets/*".
	Tags, Include, Exclude []string

	// Overrides change tools, by their operations' ids or routes, or by globs of those.
	Overrides map[string]Override

	Auth Auth
	// Credentials, if set, gives each caller their own. Its variables may stand in Headers, and in
	// Auth apart from the client's id and secret.
	Credentials *credentials.Provider
	// Headers are sent with every call. A header parameter of the same name is
	// not offered to the model.
	Headers map[string]string
	// Timeout is the deadline of each call. Zero means the Crib's.
	Timeout time.Duration
	// HTTPClient supplies the transport, and may be nil. Its rule for redirects is not used.
	HTTPClient *http.Client
}

// New returns the tools of the service whose document, in JSON or YAML, is the
// file or http(s) URL at location. It may refer to files in or below its folder, or on
// its server. opts may be nil.
//
// An operation that cannot become a tool is a [toolcrib.Problem] and costs no
// other, and so is a URL that does not answer.
func New(service, location string, opts *Options) toolcrib.Source {
	s := &source{service: service, location: location}
	if opts != nil {
		s.Options = *opts
	}
	return s
}

type source struct {
	Options
	service, location string
}

func (s *source) List(ctx context.Context) (toolcrib.Listing, error) {
	listing, err := s.list(ctx)
	if down, ok := errors.AsType[*toolcrib.Error](err); ok {
		message := "its OpenAPI document could not be read: " + down.Message
		listing.Problems = []toolcrib.Problem{{Service: s.service, Message: message}}
	} else if err != nil {
		return listing, fmt.Errorf("openapi %s: %w", s.service, err)
	}
	return listing, nil
}

func (s *source) list(ctx context.Context) (listing toolcrib.Listing, err error) {
	a, err := newAPI(s)
	if err != nil {
		return listing, err
	}
	listing.Secrets = a.secrets
	if err := s.checkOverrides(); err != nil {
		return listing, err
	}
	reading, cancel := context.WithTimeout(ctx, filesTimeout)
	defer cancel()
	if err := a.load(reading); err != nil {
		return listing, err
	}
	operations, problems := a.operations()
	if err := a.exceeded(); err != nil {
		return listing, err
	}
	listing.Problems = problems
	if len(operations) == 0 && len(problems) > 0 {
		return listing, nil
	}
	if len(operations) == 0 {
		return listing, errors.New("the document has no operations")
	}
	operations, err = s.choose(operations)
	if err != nil {
		return listing, err
	}
	if err := cmp.Or(a.Credentials.Validate(), a.checkAuth()); err != nil {
		return listing, err
	}
	err = a.addTools(ctx, &listing, operations)
	for _, message := range a.unsentCredentials(operations) {
		listing.Problems = append(listing.Problems, toolcrib.Problem{Service: a.service, Message: message})
	}
	// The tools keep a alive, and no longer need these.
	a.sizes = nil
	a.refs = nil
	a.files = nil
	return listing, err
}

// addTools adds a tool or a problem for each operation. All schemas are counted
// before any is copied, so that too large a document is refused at once.
func (a *api) addTools(ctx context.Context, listing *toolcrib.Listing, operations []*operation) error {
	names := a.names(operations)
	bundlers := make([]*bundler, len(operations))
	unreachable := 0
	for i, op := range operations {
		op.security = op.chooseSecurity()
		op.provider = op.narrowProvider()
		base, err := a.server(op)
		if err != nil {
			unreachable++
		}
		if unreachable == len(operations) { // that is for the user to mend
			return err
		}
		op.base = base
		if err == nil {
			bundlers[i], err = op.readInput()
		}
		if err != nil {
			bundlers[i] = nil
			problem := toolcrib.Problem{Service: a.service, Tool: names[i], Message: "left out: " + err.Error()}
			listing.Problems = append(listing.Problems, problem)
		}
		if err := cmp.Or(a.exceeded(), ctx.Err()); err != nil {
			return err
		}
	}
	for i, op := range operations {
		if bundlers[i] == nil {
			continue
		}
		tool, err := op.tool(names[i], op.inputSchema(bundlers[i]))
		if err != nil {
			return fmt.Errorf("the override of %s: %w", op.id(), err)
		}
		bundlers[i] = nil // frees its memory before the next is filled
		listing.Tools = append(listing.Tools, tool)
		for _, placed := range op.security {
			if credential.IsOrdinary(placed.value) { // it can be masked only beside its name
				listing.Secrets = append(listing.Secrets, credential.Forms(placed.name, placed.value)...)
			}
		}
		if err := cmp.Or(a.exceeded(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (op *operation) tool(name string, schema []byte) (toolcrib.Tool, error) {
	t := toolcrib.Tool{
		Name:        name,
		Title:       op.summary(),
		Description: op.description(),
		InputSchema: schema,
		Effect:      toolcrib.Write,
		Timeout:     op.Timeout,
		Keywords:    op.tags(),
		Service:     op.service,
		Foreign:     true,
		Untrusted:   true,
		Revision:    op.route() + " " + op.base.Redacted(),
	}
	switch op.method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		t.Effect = toolcrib.Read
	case http.MethodDelete:
		t.Effect = toolcrib.Destructive
	}
	override := op.override()
	if err := override.Apply(&t); err != nil {
		return t, err
	}
	t.Name = name // which is the override's, made unique
	harmless := httpcall.Harmless(&t)
	if op.provider != nil {
		t.Acquire = httpcall.Acquire(op.provider)
	}
	t.Handler = func(ctx context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
		if op.provider != nil {
			return op.callAs(ctx, call, harmless)
		}
		req, err := op.request(call.Input)
		if err != nil {
			return toolcrib.Result{}, toolcrib.Errorf(toolcrib.InvalidInput, "%w", err)
		}
		return op.send(ctx, req, call.Mask, func(mask clip.MaskFunc) (toolcrib.Result, error) {
			return op.client.Do(ctx, req, harmless, mask)
		})
	}
	return override.Trim(t)
}
