package console

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/term"
)

// maxForm is the size of the largest form, as it is encoded.
const maxForm = 8 << 20

//go:embed pages static
var embedded embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(functions()).ParseFS(embedded, "pages/*.html"))
})

// A visit is one request.
type visit struct {
	*Console
	Person // unset until resumeSession

	w    http.ResponseWriter
	r    *http.Request
	ctx  context.Context // with the person as its caller
	crib *config.Crib

	pending []toolcrib.Approval // those that the person sees
}

// A page is what every template gets.
type page struct {
	Name, Title string
	Person      Person
	Waiting     int
	View        any
}

func (v *visit) render(status int, name, title string, view any) error {
	var body bytes.Buffer
	if err := templates().ExecuteTemplate(&body, name, page{name, title, v.Person, len(v.pending), view}); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = body.WriteTo(v.w) // the browser may have gone
	return nil
}

func (v *visit) plainJSON(data []byte) error {
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(v.w, term.JSON(string(data))) // the browser may have gone
	return nil
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

// A refusal is an error that the person may read.
type refusal struct {
	status  int
	message string
}

func (e *refusal) Error() string { return e.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// errNotFound also stands for what the person may not see.
var errNotFound = &refusal{http.StatusNotFound, "There is nothing here, or it is not yours to see."}

func (v *visit) fail(err error) {
	if errors.Is(err, errSignedOut) {
		view := signInView{Next: v.r.URL.RequestURI()}
		if v.r.Method != http.MethodGet {
			view = signInView{Next: Path, Error: "Your session has ended, so nothing was done. Sign in again."}
		}
		if err = v.render(http.StatusUnauthorized, "sign-in", "Sign in", view); err == nil {
			return
		}
	}
	known, ok := errors.AsType[*refusal](err)
	switch {
	case ok:
	case errors.Is(err, toolcrib.ErrNoApproval), errors.Is(err, agent.ErrNoRun):
		known = errNotFound
	default:
		known = &refusal{http.StatusServiceUnavailable, "The request failed. The server's log has the cause."}
		if v.ctx.Err() == nil {
			v.crib.Door(Door).Logger().Error("a page of the console failed", "path", v.r.URL.Path, "error", err)
		}
	}
	if v.render(known.status, "error", http.StatusText(known.status), known.message) != nil {
		http.Error(v.w, known.message, known.status)
	}
}

func (v *visit) readForm(limit int64) error {
	control := http.NewResponseController(v.w)
	_ = control.SetReadDeadline(time.Now().Add(time.Minute)) // not every writer has deadlines
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return refuse(http.StatusRequestEntityTooLarge, "The form is over the limit of %s.", size(int(limit)))
	} else if err != nil {
		return refuse(http.StatusBadRequest, "The form could not be read: %v.", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return nil
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	data, err := embedded.ReadFile("static/" + r.PathValue("name"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, r.PathValue("name"), time.Time{}, bytes.NewReader(data))
}
