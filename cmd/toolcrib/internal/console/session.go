package console

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/keys"
)

const (
	sessionTTL = 12 * time.Hour
	// LinkTTL is how long a link of [Console.Link] works.
	LinkTTL   = 15 * time.Minute
	maxSignIn = 64 << 10
)

// The spaces of tickets in the store, each followed by the hash of one.
const (
	sessions keys.Space = "session"
	links    keys.Space = "link"
)

// A ticket is a random text, held by a browser, that stands for the secret that was
// typed. The store has that secret under the ticket's hash and encrypted with the
// ticket, so that neither a cookie nor a copy of the store gives it away.
type ticket struct {
	space keys.Space
	text  string
}

var errSignedOut = errors.New("sign in first")

func (t ticket) key() string { return t.space.Key(fmt.Sprintf("%x", sha256.Sum256([]byte(t.text)))) }

func (t ticket) cipher() cipher.AEAD {
	key := sha256.Sum256([]byte("cipher " + t.text))
	block, _ := aes.NewCipher(key[:]) // neither fails with a key of this size
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func (t ticket) issue(ctx context.Context, store toolcrib.Store, secret string, ttl time.Duration) error {
	expires := time.Now().Add(ttl)
	sealed := t.cipher().Seal(nil, nil, []byte(expires.UTC().Format(time.RFC3339)+" "+secret), nil)
	return store.Commit(ctx, &toolcrib.Batch{Put: []toolcrib.Record{{Key: t.key(), Version: 1, Value: sealed, Expires: expires}}})
}

func (t ticket) secret(ctx context.Context, store toolcrib.Store) (string, error) {
	records, err := store.Get(ctx, t.key())
	if err != nil {
		return "", err
	} else if len(records) == 0 {
		return "", errSignedOut
	}
	opened, _ := t.cipher().Open(nil, nil, records[0].Value, nil) // a damaged one has no time
	when, secret, _ := strings.Cut(string(opened), " ")
	if expires, err := time.Parse(time.RFC3339, when); err != nil || time.Now().After(expires) {
		return "", errSignedOut
	}
	return secret, nil
}

// spend ends a ticket. Of two that try at once, one gets errSignedOut.
func (t ticket) spend(ctx context.Context, store toolcrib.Store) error {
	err := store.Commit(ctx, &toolcrib.Batch{If: []toolcrib.Condition{{Key: t.key(), Version: 1}}, Delete: []string{t.key()}})
	if errors.Is(err, toolcrib.ErrConflict) {
		return errSignedOut
	}
	return err
}

// Link returns a path that signs in an admin, once and within [LinkTTL]. Its code is
// in the fragment, which reaches no log, and is worthless by the time it is in a history.
func (c *Console) Link(ctx context.Context) (string, error) {
	t := ticket{links, rand.Text()}
	return Path + "sign-in#" + t.text, t.issue(ctx, c.crib().Store(), c.opts.Token, LinkTTL)
}

func (c *Console) authenticate(ctx context.Context, secret string) (Person, error) {
	got, want := sha256.Sum256([]byte(secret)), sha256.Sum256([]byte(c.opts.Token))
	switch {
	case secret == "":
		return Person{}, ErrRefused
	case subtle.ConstantTimeCompare(got[:], want[:]) == 1:
		return Person{Caller: toolcrib.Caller{ID: AdminID}, Admin: true}, nil
	case c.opts.Authenticate == nil:
		return Person{}, ErrRefused
	}
	person, err := c.opts.Authenticate(ctx, secret)
	if err == nil && person.ID == "" { // as a filter, it would match everyone
		err = errors.New("the identity names no caller")
	}
	return person, err
}

// cookieName sets apart the consoles on the ports of one host, which share cookies.
func (v *visit) cookieName() string {
	sum := sha256.Sum256([]byte(strings.ToLower(v.r.Host)))
	return fmt.Sprintf("toolcrib_%x", sum[:4])
}

func (v *visit) setCookie(value string, maxAge int) {
	secure := v.r.TLS != nil || strings.HasPrefix(v.r.Header.Get("Origin"), "https:") // the latter behind a proxy
	http.SetCookie(v.w, &http.Cookie{
		Name: v.cookieName(), Value: value, Path: Path, MaxAge: maxAge, HttpOnly: true, Secure: secure, SameSite: http.SameSiteStrictMode,
	})
}

func (v *visit) session() (ticket, bool) {
	cookie, err := v.r.Cookie(v.cookieName())
	if err != nil {
		return ticket{}, false
	}
	return ticket{sessions, cookie.Value}, true
}

// resumeSession finds who makes the request.
func (v *visit) resumeSession() error {
	t, ok := v.session()
	if !ok {
		return errSignedOut
	}
	secret, err := t.secret(v.ctx, v.crib.Store())
	if err != nil {
		return err
	}
	person, err := v.authenticate(v.ctx, secret)
	if errors.Is(err, ErrRefused) {
		return errSignedOut
	} else if err == nil {
		v.Person, v.ctx = person, toolcrib.WithCaller(v.ctx, person.Caller)
	}
	return err
}

type signInView struct{ Next, Error string }

func (v *visit) signInPage() error {
	return v.render(http.StatusOK, "sign-in", "Sign in", signInView{Next: Path})
}

func (v *visit) signIn() (err error) {
	if err := v.readForm(maxSignIn); err != nil {
		return err
	}
	form, store := v.r.PostForm, v.crib.Store()
	view := signInView{Next: form.Get("next")}
	if !strings.HasPrefix(view.Next, Path) || strings.Contains(strings.Split(view.Next, "?")[0], "..") {
		view.Next = Path
	}
	secret := strings.TrimSpace(form.Get("token"))
	if link := (ticket{links, form.Get("code")}); link.text != "" {
		if secret, err = link.secret(v.ctx, store); err == nil {
			err = link.spend(v.ctx, store)
		}
	}
	if err == nil {
		_, err = v.authenticate(v.ctx, secret)
	}
	switch {
	case errors.Is(err, errSignedOut):
		view.Error = "That link has expired or was used already. Sign in with the token."
	case errors.Is(err, ErrRefused):
		view.Error = "That token does not open the console. One that calls tools never does."
		v.crib.Door(Door).Logger().Warn("a sign-in to the console was refused", "from", v.r.RemoteAddr)
	case err != nil:
		return err
	default:
		t := ticket{sessions, rand.Text()}
		if err := t.issue(v.ctx, store, secret, sessionTTL); err != nil {
			return err
		}
		v.setCookie(t.text, int(sessionTTL.Seconds()))
		return v.redirect(view.Next)
	}
	return v.render(http.StatusUnauthorized, "sign-in", "Sign in", view)
}

func (v *visit) signOut() error {
	if t, ok := v.session(); ok {
		if err := t.spend(v.ctx, v.crib.Store()); err != nil && !errors.Is(err, errSignedOut) {
			return err
		}
	}
	v.setCookie("", -1)
	return v.redirect(Path + "sign-in")
}
