package credentials

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/credential"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// ErrInvalid is wrapped by the error about a name or a value that cannot be stored.
var ErrInvalid = errors.New("the secret was not stored")

var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w.-]{0,63}$`) })

// CheckName reports why a text cannot be the name of a secret or an account.
func CheckName(name string) error {
	if !validName().MatchString(name) {
		return fmt.Errorf("%.70q is not a name of up to 64 letters, digits, _, - and dots", name)
	}
	return nil
}

type storedSecret struct {
	Value   string    `json:"value"`
	Updated time.Time `json:"updated"`
}

// SetSecret stores a secret of the caller with that id, without the space around it.
// The audit trail names the context's caller as the one who did it.
func (v *Vault) SetSecret(ctx context.Context, caller, name, value string) error {
	value = strings.TrimSpace(value)
	switch err := CheckName(name); {
	case err != nil:
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	case caller == "" || len(caller) > keys.MaxID:
		return fmt.Errorf("%w: a caller's id has 1 to %d bytes", ErrInvalid, keys.MaxID)
	case value == "":
		return fmt.Errorf("%w: it is empty", ErrInvalid)
	case len(value) > toolcrib.MaxSecretLength:
		return fmt.Errorf("%w: it has %d bytes; the limit is %d", ErrInvalid, len(value), toolcrib.MaxSecretLength)
	case !utf8.ValidString(value) || strings.Contains(value, "\x00"):
		return fmt.Errorf("%w: it is not text", ErrInvalid)
	}
	secret := storedSecret{Value: value, Updated: time.Now().UTC()}
	return v.put(ctx, keyOf(caller, Secret, name), secret, time.Time{}, audited(ctx, "set", caller, Secret, name))
}

// An Item describes a stored credential. It never holds the secret or the tokens.
type Item struct {
	Caller  string    `json:"caller"`
	Kind    Kind      `json:"kind"`
	Name    string    `json:"name"`
	Updated time.Time `json:"updated,omitzero"` // when it was set, or connected
	Scopes  []string  `json:"scopes,omitempty"`
	// Ended says that an account must be connected again.
	Ended bool `json:"ended,omitempty"`
	// Unreadable says that none of the keys opens it.
	Unreadable bool `json:"unreadable,omitempty"`
}

// List returns the secrets and accounts of the caller with that id or, with "", of all callers.
func (v *Vault) List(ctx context.Context, caller string) ([]Item, error) {
	prefix := keys.Credential.Key(caller)
	if caller == "" {
		prefix = keys.Credential.Key()
	}
	items := []Item{}
	err := v.each(ctx, prefix, func(record toolcrib.Record) error {
		if item, ok := v.describe(record); ok {
			items = append(items, item)
		}
		return nil
	})
	return items, err
}

func (v *Vault) describe(record toolcrib.Record) (Item, bool) {
	segments := strings.Split(record.Key, "/")
	if len(segments) < 4 {
		return Item{}, false
	}
	item := Item{Kind: Kind(segments[2])}
	item.Caller, _ = url.PathUnescape(segments[1]) // package keys has escaped both
	item.Name, _ = url.PathUnescape(segments[3])
	switch item.Kind {
	case Secret:
		var secret storedSecret
		item.Unreadable = v.open(record, &secret) != nil
		item.Updated = secret.Updated
	case Account:
		var a account
		item.Unreadable = v.open(record, &a) != nil
		item.Updated = a.Connected
		item.Scopes = a.Scopes
		item.Ended = !item.Unreadable && a.ended()
	default:
		return Item{}, false
	}
	return item, true
}

// Secrets returns the texts to mask for all that the caller with that id has stored. A record
// that no key opens is left out. It is what toolcrib.Options.CallerSecrets takes.
func (v *Vault) Secrets(ctx context.Context, caller string) (texts []string, err error) {
	records, err := v.store.Get(ctx, keys.Credential.Key(caller))
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		var either struct {
			storedSecret
			account
		}
		if v.open(record, &either) == nil {
			for _, value := range []string{either.Value, either.Token.Access, either.Refresh} {
				texts = append(texts, credential.Forms("", value)...)
			}
		}
	}
	return texts, nil
}

// Delete removes a credential of the caller with that id, so that no process uses it for
// another call. Where an account's service can revoke tokens, it is asked to.
func (v *Vault) Delete(ctx context.Context, caller string, kind Kind, name string) error {
	key := keyOf(caller, kind, name)
	records, err := v.store.Get(ctx, key)
	if err != nil {
		return err
	}
	if len(records) == 0 {
		return ErrNotFound
	}
	batch := audited(ctx, "deleted", caller, kind, name)
	batch.Delete = []string{key}
	if kind == Account {
		batch.Delete = append(batch.Delete, keyOf(caller, wantedKind, name))
	}
	if err := v.store.Commit(ctx, &batch); err != nil {
		return err
	}
	var a account
	if kind == Account && v.open(records[0], &a) == nil {
		a.revoke(ctx)
	}
	return nil
}
