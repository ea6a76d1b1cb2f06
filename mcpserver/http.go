package mcpserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/httpio"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// ServeHTTP serves Streamable HTTP, at whatever path it is mounted. The values of
// the request's context reach the tools.
//
// It sets its own deadlines for reading a body and for each write, so the
// http.Server needs only a ReadHeaderTimeout and an IdleTimeout.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	identity, ok := s.admit(w, r)
	if !ok {
		httpio.LimitDiscard(w, r)
		return
	}
	room := s.budget.Open(identity.Caller.ID)
	defer room.Release()
	body, err := httpio.ReadBody(w, r, room)
	if err != nil {
		refusal := httpio.RefuseBody(w.Header(), err)
		http.Error(w, refusal.Message, refusal.Status)
		httpio.LimitDiscard(w, r)
		return
	}
	if s.draining.Err() != nil {
		http.Error(w, "The server is shutting down.", http.StatusServiceUnavailable)
		return
	}
	version := r.Header.Get(versionHeader)
	if version != "" && version < mcpwire.Modern && !slices.Contains(mcpwire.Versions, version) {
		supported := strings.Join(mcpwire.Versions, ", ")
		http.Error(w, fmt.Sprintf("The protocol version %.40q is not among %s.", version, supported), http.StatusBadRequest)
		return
	}

	c := &conn{server: s, identity: identity, header: r.Header, stopping: s.draining, closing: s.draining}
	id := r.Header.Get(sessionHeader)
	if id == "" || version >= mcpwire.Modern {
		if r.Method != http.MethodPost {
			refuseMethod(w, "POST")
			return
		}
		c.session = &session{}
		c.servePost(w, r, body, room)
		return
	}

	session := s.sessions.acquire(identity.Caller.ID, id)
	if session == nil {
		http.Error(w, "There is no such session. Send initialize to open another.", http.StatusNotFound)
		return
	}
	defer s.sessions.release(session)
	session.listener.setCaller(identity.Caller)
	switch r.Method {
	case http.MethodPost:
		c.session = session.session
		c.servePost(w, r, body, room)
	case http.MethodGet:
		session.serveStream(w, r)
	case http.MethodDelete:
		s.sessions.remove(session)
		w.WriteHeader(http.StatusNoContent)
	default:
		refuseMethod(w, "GET, POST, DELETE")
	}
}

func refuseMethod(w http.ResponseWriter, allowed string) {
	w.Header().Set("Allow", allowed)
	http.Error(w, "The method must be one of: "+allowed+".", http.StatusMethodNotAllowed)
}

// servePost answers the messages of one body.
func (c *conn) servePost(w http.ResponseWriter, r *http.Request, body []byte, room *httpio.Reservation) {
	if httpio.MediaType(r.Header.Get("Content-Type")) != "application/json" {
		http.Error(w, "The Content-Type must be application/json.", http.StatusUnsupportedMediaType)
		return
	}
	reply := httpReply{httpio.NewReply(w)}
	defer reply.Close()
	if acceptsEvents(r.Header) {
		c.out = reply
	}
	in := c.accept(r.Context(), body)
	if opened := c.session.listener == nil && c.session.initialized(); opened {
		c.session.startListening(r.Context(), c.server, c.identity.Caller)
		w.Header().Set(sessionHeader, c.server.sessions.add(c.identity.Caller.ID, c.session))
	}
	if len(in.exchanges) == 0 {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if c.out != nil {
		reply.StartKeepAlive()
	}

	response := in.respond()
	if !room.ReserveResponse(response.size()) {
		_ = reply.Respond(http.StatusOK, in.dropResults()) // the results are undelivered either way
		in.finish(httpio.ErrOverBudget)
		return
	}
	in.finish(reply.Respond(in.httpStatus(), response...))
}

// dropResults returns errors in place of results that there is no room to send.
func (in *inbound) dropResults() []byte {
	failure := rpcErrorf(mcpwire.CodeInternal,
		"The request was served, but its result was dropped: this caller has %d MiB of results that it has not read.",
		httpio.MaxUnreadBytes>>20)
	if !in.batch {
		return encodeError(in.exchanges[0].id, failure)
	}
	return mcpwire.Array(in.exchanges, func(x *exchange) json.RawMessage { return encodeError(x.id, failure) })
}

// httpStatus returns the status that goes with the response.
func (in *inbound) httpStatus() int {
	x := in.exchanges[0]
	if in.batch || x.failure == nil {
		return http.StatusOK
	}
	modern := x.header.Get(versionHeader) >= mcpwire.Modern
	switch x.failure.Code {
	case mcpwire.CodeParse, mcpwire.CodeInvalidRequest, mcpwire.CodeHeaderMismatch, mcpwire.CodeUnsupportedVersion:
		return http.StatusBadRequest
	case mcpwire.CodeInvalidParams, mcpwire.CodeMissingCapability:
		if modern {
			return http.StatusBadRequest
		}
	case mcpwire.CodeMethodNotFound:
		if modern {
			return http.StatusNotFound
		}
	}
	return http.StatusOK
}

// serveStream sends the session's change notifications until either side ends it.
func (s *httpSession) serveStream(w http.ResponseWriter, r *http.Request) {
	if !acceptsEvents(r.Header) {
		http.Error(w, "A GET request must accept text/event-stream.", http.StatusBadRequest)
		return
	}
	if alreadyOpen := s.streaming.Swap(true); alreadyOpen {
		http.Error(w, "This session already has a stream.", http.StatusConflict)
		return
	}
	defer s.streaming.Store(false)

	reply := httpReply{httpio.NewReply(w)}
	defer reply.Close()
	reply.StartKeepAlive()
	reply.SendKeepAlive() // the client waits for the headers
	s.listener.stream(r.Context(), reply)
}

func acceptsEvents(h http.Header) bool {
	for _, header := range h.Values("Accept") {
		for accepted := range strings.SplitSeq(header, ",") {
			switch httpio.MediaType(accepted) {
			case "text/event-stream", "text/*", "*/*":
				return true
			}
		}
	}
	return false
}

// An httpReply carries messages to the client as events.
type httpReply struct{ *httpio.Reply }

func (h httpReply) send(message ...[]byte) error { return h.Send(message...) }
