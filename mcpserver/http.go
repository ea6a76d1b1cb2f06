package mcpserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// The protocol's headers, in the form that http.Header keeps.
const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	methodHeader  = "Mcp-Method"
	nameHeader    = "Mcp-Name"
)

// stallLimit is how long a client may take to send a body or to accept a message.
const stallLimit = time.Minute

func (s *Server) sdkHandler(stateless bool) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.sdk }, &mcp.StreamableHTTPOptions{
		Stateless: stateless, JSONResponse: true, PropagateRequestCancellation: true, MaxRequestBodyBytes: maxMessage,
		DisableLocalhostProtection: true, // admit has done that, and knows Options.Hosts
		StreamKeepAlive:            keepAlive,
	})
}

// ServeHTTP serves Streamable HTTP, at whatever path it is mounted. The values of
// the request's context reach the tools.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	identity, ok := s.admit(w, r)
	if !ok {
		return
	}
	if s.draining.Err() != nil {
		http.Error(w, "The server is shutting down.", http.StatusServiceUnavailable)
		return
	}
	version := r.Header.Get(versionHeader)
	id := r.Header.Get(sessionHeader)
	if id == "" || version >= mcpwire.Modern {
		s.serveSession(w, r, &session{identity: identity, stated: version}, false)
		return
	}
	session := s.sessions.acquire(identity.Caller.ID, id)
	if session == nil {
		http.Error(w, "There is no such session. Send initialize to open another.", http.StatusNotFound)
		return
	}
	defer s.sessions.release(session)
	session.update(func() { session.identity = identity })
	if r.Method == http.MethodDelete {
		s.sessions.remove(session)
		w.WriteHeader(http.StatusNoContent)
		return
	}
	s.serveSession(w, r, session, true)
}

func (s *Server) serveSession(w http.ResponseWriter, r *http.Request, session *session, lasting bool) {
	if r.Method == http.MethodPost {
		body, ok := readBody(w, r)
		if !ok {
			return
		}
		parsed, ok := parseJSON(body)
		if !ok {
			reject(w, "null", rpcErrorf(mcpwire.CodeParse, "The body is not JSON, or is nested more than 10,000 deep."))
			return
		}
		if failure := overfull(parsed); failure != nil {
			reject(w, "null", failure)
			return
		}
		m := messageOf(parsed)
		if lasting && session.take(&m) {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		if req := requestOf(&m); req != nil && s.serveExchange(w, r, session, lasting, &m, req) {
			return
		}
		if m.method == methodInitialize && session.stated < mcpwire.Modern {
			session.update(func() { session.hello = m.params })
			lasting = true
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	handler := s.stateless
	if lasting {
		handler = s.stateful
	}
	handler.ServeHTTP(patientWriter{w}, r.WithContext(withSession(r.Context(), session)))
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	var body bytes.Buffer
	err := error(&http.MaxBytesError{})
	if r.ContentLength <= maxMessage {
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Now().Add(stallLimit)) // not every writer has deadlines
		body.Grow(int(min(max(r.ContentLength, 0), 1<<20)) + bytes.MinRead)
		if _, err = body.ReadFrom(http.MaxBytesReader(w, r.Body, maxMessage)); err == nil {
			_ = control.SetReadDeadline(time.Time{})
			return bytes.TrimPrefix(body.Bytes(), []byte("\uFEFF")), true
		}
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("The body is over the limit of %d MiB.", maxMessage>>20), http.StatusRequestEntityTooLarge)
	} else {
		http.Error(w, "The body could not be read.", http.StatusBadRequest)
	}
	return nil, false
}

// serveExchange answers a request that is in order. It leaves any other to the
// SDK, which knows how each fault must be refused, and then reports false.
func (s *Server) serveExchange(w http.ResponseWriter, r *http.Request, session *session, lasting bool, m *message, req *request) bool {
	version := r.Header.Get(versionHeader)
	if req.modern && version == req.client.Version && req.method == methodCall {
		if failure := s.current.Load().checkParamHeaders(r.Header, req); failure != nil {
			reject(w, m.id.Raw, failure)
			return true
		}
	}
	if !req.wellFormed || !isJSON(r.Header.Get("Content-Type")) || !headersAgree(r.Header, version, req) {
		return false
	}
	ctx := r.Context()
	if lasting {
		var (
			done    func()
			failure *mcpwire.RPCError
		)
		// Clients drop the connection before they send their cancellation, which must still find the call.
		req.leaving = ctx
		if ctx, done, failure = session.track(context.WithoutCancel(ctx), m.id); failure != nil {
			reject(w, m.id.Raw, failure)
			return true
		}
		defer done()
	}
	s.respond(ctx, w, r, session, m.id.Raw, req)
	return true
}

func (s *Server) respond(ctx context.Context, w http.ResponseWriter, r *http.Request, session *session, id string, req *request) {
	reply := &httpReply{w: patientWriter{w}}
	var out line
	if slices.ContainsFunc(r.Header.Values("Accept"), func(accept string) bool {
		return strings.Contains(accept, "text/event-stream") || strings.Contains(accept, "*/*")
	}) {
		out = reply
		defer reply.keepAlive().Stop()
	}
	result, failure := s.answer(ctx, session, req, out)
	status := http.StatusOK
	if failure != nil && req.modern && (failure.Code == mcpwire.CodeInvalidParams || failure.Code == mcpwire.CodeMissingCapability) {
		status = http.StatusBadRequest
	}
	reply.finish(status, response(id, result, failure))
}

func reject(w http.ResponseWriter, id string, failure *mcpwire.RPCError) {
	(&httpReply{w: patientWriter{w}}).finish(http.StatusBadRequest, response(id, nil, failure))
}

func isJSON(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "application/json")
}
