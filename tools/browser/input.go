package browser

import (
	"context"
	"fmt"
	"image"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/retry"
	"github.com/toolcrib/toolcrib/tools/internal/screen"
)

const (
	notch = 100 // pixels
	// A longer text is entered a line at a time, not key by key.
	maxKeystrokes = 200
)

// The bits of Chromium's modifiers and buttons.
const (
	altBit = 1 << iota
	controlBit
	metaBit
	shiftBit
)

var (
	modifierBits = map[string]int{"Alt": altBit, "Control": controlBit, "Meta": metaBit, "Shift": shiftBit}
	wheelSteps   = map[string]image.Point{"up": {Y: -notch}, "down": {Y: notch}, "left": {X: -notch}, "right": {X: notch}}
)

func (t *tab) mouse(ctx context.Context, event string, at image.Point, button string, clicks int) error {
	_, err := t.call(ctx, "Input.dispatchMouseEvent", params{
		"type":       event,
		"x":          at.X,
		"y":          at.Y,
		"button":     button,
		"clickCount": clicks,
		"modifiers":  t.modifiers,
	})
	return err
}

func (t *tab) move(ctx context.Context, to image.Point) error {
	if t.dragging {
		return t.mouse(ctx, "mouseMoved", to, "left", 0)
	}
	return t.mouse(ctx, "mouseMoved", to, "none", 0)
}

func (t *tab) moveTo(ctx context.Context, to target, check string) (image.Point, error) {
	at, err := t.point(ctx, to, check)
	if err == nil {
		err = t.move(ctx, at)
	}
	return at, err
}

func (t *tab) hover(ctx context.Context, in *input) (string, error) {
	_, err := t.moveTo(ctx, in.Target, "")
	return fmt.Sprintf("The pointer is on %s.", in.Target), err
}

func clicking(button string, times int) action {
	return func(t *tab, ctx context.Context, in *input) (string, error) {
		return fmt.Sprintf("Clicked %s.", in.Target), t.holding(ctx, in.Modifiers, func() error {
			at, err := t.moveTo(ctx, in.Target, "checkClick")
			for count := 1; count <= times && err == nil; count++ {
				err = t.mouse(ctx, "mousePressed", at, button, count)
				if err == nil {
					err = t.mouse(ctx, "mouseReleased", at, button, count)
				}
			}
			return err
		})
	}
}

// setButton moves to a target, and presses or releases the left button there.
func (t *tab) setButton(ctx context.Context, on target, down bool) (image.Point, error) {
	at, err := t.moveTo(ctx, on, "")
	if err != nil {
		return at, err
	}
	t.dragging = down
	if down {
		return at, t.mouse(ctx, "mousePressed", at, "left", 1)
	}
	return at, t.mouse(ctx, "mouseReleased", at, "left", 1)
}

func pressing(down bool, text string) action {
	return func(t *tab, ctx context.Context, in *input) (string, error) {
		_, err := t.setButton(ctx, in.Target, down)
		return text, err
	}
}

func (t *tab) drag(ctx context.Context, in *input) (string, error) {
	to, err := t.point(ctx, in.Target, "")
	if err != nil {
		return "", err
	}
	from, err := t.setButton(ctx, in.From, true)
	const steps = 8
	for i := 1; i <= steps && err == nil; i++ {
		err = t.move(ctx, from.Add(to.Sub(from).Mul(i).Div(steps)))
	}
	if err == nil {
		_, err = t.setButton(ctx, in.Target, false)
	}
	return fmt.Sprintf("Dragged from %s to %s.", in.From, in.Target), err
}

func (t *tab) scroll(ctx context.Context, in *input) (string, error) {
	at, err := t.moveTo(ctx, in.Target, "")
	if err != nil {
		return "", err
	}
	by := wheelSteps[in.Direction].Mul(3)
	if in.Amount > 0 {
		by = wheelSteps[in.Direction].Mul(int(in.Amount))
	}
	_, err = t.call(ctx, "Input.dispatchMouseEvent", params{
		"type":   "mouseWheel",
		"x":      at.X,
		"y":      at.Y,
		"deltaX": by.X,
		"deltaY": by.Y,
	})
	return "Scrolled " + in.Direction + ".", err
}

// chord runs during with keys down.
func (t *tab) chord(ctx context.Context, keys []screen.Key, during func() error) error {
	return screen.Hold(keys, func(key screen.Key, down bool) error {
		// Claude often writes cmd for the key of shortcuts.
		if key.Name == "Meta" && runtime.GOOS != "darwin" {
			key = screen.Key{Name: "Control", Code: "ControlLeft", Number: 17}
		}
		if t.modifiers&shiftBit != 0 {
			key = key.WithShift()
		}
		p := params{"type": "keyUp", "key": key.Name, "code": key.Code, "windowsVirtualKeyCode": key.Number}
		t.modifiers &^= modifierBits[key.Name]
		if down {
			t.modifiers |= modifierBits[key.Name]
			p["type"] = "rawKeyDown"
			if key.Text != "" && t.modifiers&^shiftBit == 0 {
				p["type"] = "keyDown"
				p["text"] = key.Text
			}
		}
		p["modifiers"] = t.modifiers
		if key.Shifted {
			p["modifiers"] = t.modifiers | shiftBit
		}
		_, err := t.call(ctx, "Input.dispatchKeyEvent", p)
		return err
	}, during)
}

func (t *tab) holding(ctx context.Context, names string, during func() error) error {
	chords, err := screen.Chords(names)
	if err != nil {
		return err
	}
	return t.chord(ctx, slices.Concat(chords...), during)
}

func (t *tab) hold(ctx context.Context, in *input) (string, error) {
	return "Held " + in.Text + ".", t.holding(
		ctx,
		in.Text,
		func() error { return retry.Sleep(ctx, screen.Seconds(in.Duration)) },
	)
}

func (t *tab) press(ctx context.Context, in *input) (string, error) {
	chords, err := screen.Chords(in.Text)
	for _, chord := range slices.Repeat(chords, max(1, int(in.Repeat))) {
		if err == nil {
			err = t.chord(ctx, chord, ctx.Err)
		}
	}
	return "Pressed " + in.Text + ".", err
}

func (t *tab) typeText(ctx context.Context, in *input) (string, error) {
	keys, err := screen.Typing(in.Text)
	for rest := keys; len(rest) > 0 && err == nil; {
		var run strings.Builder
		for len(rest) > 0 && insertable(rest[0], len(keys)) {
			run.WriteString(rest[0].Text)
			rest = rest[1:]
		}
		if run.Len() > 0 {
			_, err = t.call(ctx, "Input.insertText", params{"text": run.String()})
		} else {
			err = t.chord(ctx, rest[:1], ctx.Err)
			rest = rest[1:]
		}
	}
	return fmt.Sprintf("Typed %d characters.", len(keys)), err
}

func (s *session) wait(ctx context.Context, in *input) (string, error) {
	d := screen.Seconds(in.Duration)
	return "Waited " + d.Round(time.Millisecond).String() + ".", retry.Sleep(ctx, d)
}

// insertable reports whether a character is entered as text, without key events:
// in a long text, or where no key types it.
func insertable(key screen.Key, textLength int) bool {
	printable := key.Text == key.Name
	return printable && (textLength > maxKeystrokes || key.Code == "")
}
