package computer

import (
	"context"
	"slices"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/internal/screen"
)

const (
	shiftKeysym = 0xffe1
	// catchUp lets programs read the keys that were typed before those keys get other meanings.
	catchUp = 3 * time.Second
)

type place struct {
	code    xproto.Keycode
	shifted bool
}

// A keyboard knows where each symbol is. One that the layout lacks borrows a spare key.
type keyboard struct {
	places   map[uint32]place
	spare    []xproto.Keycode // the longest unused first
	borrowed map[xproto.Keycode]time.Time
}

// readKeyboard reads the layout, which any program can change.
func (s *session) readKeyboard() error {
	setup := xproto.Setup(s.conn)
	layout, err := xproto.GetKeyboardMapping(s.conn, setup.MinKeycode, byte(setup.MaxKeycode-setup.MinKeycode+1)).Reply()
	if err != nil {
		return err
	}
	s.places = map[uint32]place{}
	s.spare = nil
	code := setup.MinKeycode
	for symbols := range slices.Chunk(layout.Keysyms, int(layout.KeysymsPerKeycode)) {
		for level, symbol := range symbols[:min(2, len(symbols))] {
			if known, ok := s.places[uint32(symbol)]; !ok || known.shifted && level == 0 {
				s.places[uint32(symbol)] = place{code, level == 1}
			}
		}
		// Nobody needs the media keys of a private display.
		_, ours := s.borrowed[code]
		unassigned := slices.Max(symbols) == 0
		privateMediaKey := s.shared == nil && symbols[0]>>16 == 0x1008
		if code > setup.MinKeycode && (ours || unassigned || privateMediaKey) {
			s.spare = append(s.spare, code)
		}
		code++
	}
	slices.SortStableFunc(s.spare, func(a, b xproto.Keycode) int { return s.borrowed[a].Compare(s.borrowed[b]) })
	return nil
}

// lend gives places to as many of keys as the spare keys allow, and returns that number.
func (s *session) lend(keys []screen.Key) (int, error) {
	free := slices.Clone(s.spare)
	for i, key := range keys {
		at, known := s.places[key.Keysym]
		if !known {
			if len(free) == 0 {
				return i, nil
			}
			at = place{code: free[0]}
			time.Sleep(catchUp - time.Since(s.borrowed[at.code]))
			if err := s.assign(at.code, key.Keysym); err != nil {
				return i, err
			}
			for symbol, was := range s.places {
				if was.code == at.code {
					delete(s.places, symbol)
				}
			}
			s.places[key.Keysym] = at
			s.borrowed[at.code] = time.Now()
		}
		free = slices.DeleteFunc(free, func(code xproto.Keycode) bool { return code == at.code })
	}
	return len(keys), nil
}

func (s *session) assign(code xproto.Keycode, symbol uint32) error {
	return xproto.ChangeKeyboardMappingChecked(s.conn, 1, code, 2, []xproto.Keysym{xproto.Keysym(symbol), xproto.Keysym(symbol)}).
		Check()
}

// tap presses and releases one chord after another.
func (s *session) tap(ctx context.Context, chords [][]screen.Key) error {
	// Keys are lent ahead and in bulk: a program that is busy with the layout can miss a change to it.
	keys := slices.Concat(chords...)
	ready := 0
	for _, chord := range chords {
		var err error
		if ready < len(chord) {
			ready, err = s.lend(keys)
		}
		if err == nil {
			err = s.chord(chord, ctx.Err)
		}
		if err != nil {
			return err
		}
		keys = keys[len(chord):]
		ready -= len(chord)
	}
	return nil
}

// chord runs during with keys down.
func (s *session) chord(keys []screen.Key, during func() error) error {
	n, err := s.lend(keys)
	if err != nil {
		return err
	}
	if n < len(keys) {
		return toolcrib.Errorf(
			toolcrib.OutcomeUnknown,
			"The display's keyboard has no key, and none to spare, for %q. Whatever came before it was typed.",
			keys[n].Name,
		)
	}
	if slices.ContainsFunc(keys, func(key screen.Key) bool { return s.places[key.Keysym].shifted }) {
		keys = append([]screen.Key{{Keysym: shiftKeysym}}, keys...)
	}
	return screen.Hold(keys, func(key screen.Key, down bool) error {
		code := s.places[key.Keysym].code
		if _, ours := s.borrowed[code]; ours {
			s.borrowed[code] = time.Now()
		}
		if down {
			return s.fake(xproto.KeyPress, byte(code))
		}
		return s.fake(xproto.KeyRelease, byte(code))
	}, during)
}
