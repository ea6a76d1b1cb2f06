package config

import (
	"context"
	"errors"
	"time"

	"github.com/toolcrib/toolcrib/internal/textfile"
)

type limits struct {
	At            textfile.Node     `json:"-"`
	Timeout       textfile.Duration `json:"timeout" desc:"The deadline of a call whose tool sets none. Default 1m."`
	Concurrency   int               `json:"concurrency" desc:"The most calls that run at once. Default 128."`
	MaxNameLength int               `json:"max_name_length" desc:"The longest tool name that is offered, from 16 to 128. Default 128."`
}

func (l *limits) check() error {
	within := func(key string, value, least, most int) error {
		if at := l.At.Key(key); at.Set() && (value < least || value > most) {
			return at.Errorf("%d is not from %d to %d", value, least, most)
		}
		return nil
	}
	return errors.Join(
		checkTimeout(l.At, l.Timeout),
		within("concurrency", l.Concurrency, 1, 100_000),
		within("max_name_length", l.MaxNameLength, 16, 128),
	)
}

// checkTimeout refuses zero, which a reader would take for no deadline.
func checkTimeout(parent textfile.Node, timeout textfile.Duration) error {
	if at := parent.Key("timeout"); at.Set() && timeout == 0 {
		return at.Errorf("every call has a deadline; give a long one, such as 1h, or leave the key out")
	}
	return nil
}

func openLimits(_ context.Context, b *build) error {
	timeout, _ := nearestSet(b.files, func(f *file) textfile.Duration { return f.Limits.Timeout })
	b.options.Timeout = time.Duration(timeout)
	b.options.Concurrency, _ = nearestSet(b.files, func(f *file) int { return f.Limits.Concurrency })
	b.options.MaxNameLength, _ = nearestSet(b.files, func(f *file) int { return f.Limits.MaxNameLength })
	return nil
}
