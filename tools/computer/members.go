package computer

import (
	"context"
	"fmt"
	"image"
	"slices"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/retry"
	"github.com/toolcrib/toolcrib/tools/internal/screen"
)

const maxSeconds = 300

// X's numbers for the mouse buttons.
const (
	left byte = iota + 1
	middle
	right
)

var wheel = map[string]byte{"up": 4, "down": 5, "left": 6, "right": 7}

// input has the fields of all members.
type input struct {
	Coordinate []float64 `json:"coordinate"`
	Start      []float64 `json:"start_coordinate"`
	Region     []float64 `json:"region"`
	Text       string    `json:"text"`
	Direction  string    `json:"scroll_direction"`
	Amount     float64   `json:"scroll_amount"`
	Repeat     float64   `json:"repeat"`
	Duration   float64   `json:"duration"`
}

type (
	member = screen.Member[*session, input]
	action = func(*session, context.Context, *input) (toolcrib.Result, error)
)

func members() []member {
	look := func(name, about string, run action, fields ...screen.Field) member {
		return member{
			Name:        name,
			Description: about,
			Effect:      toolcrib.Read,
			Looks:       name == "screenshot",
			Fields:      fields,
			Run:         guarded(run),
		}
	}
	act := func(name, about string, do func(*session, context.Context, *input) error, fields ...screen.Field) member {
		return member{
			Name:        name,
			Description: about,
			Effect:      toolcrib.Write,
			Fields:      fields,
			Run:         guarded(acting(do)),
		}
	}
	at := screen.Pixels("coordinate?", 2, "The point [x, y], in the pixels of a screenshot. Default: where the pointer is.")
	to := screen.Pixels("coordinate", 2, "The point [x, y] to move to, in the pixels of a screenshot.")
	held := screen.Modifiers("text?")
	click := func(name, about string, button byte, times int) member {
		return act(
			name,
			about,
			func(s *session, _ context.Context, in *input) error { return s.click(in, button, times) },
			at,
			held,
		)
	}
	return []member{
		look(
			"screenshot",
			"Returns a picture of the whole desktop. "+
				"Use it before acting, to find coordinates, and afterwards, to check the effect.",
			(*session).screenshot,
		),
		look(
			"zoom",
			"Returns one rectangle of the desktop, enlarged. Use it to read small text. "+
				"Coordinates stay those of the full screenshot.",
			(*session).screenshot,
			screen.Region,
		),
		look(
			"cursor_position",
			"Returns where the desktop's mouse pointer is, as X=512, Y=384. Use it before an action that gives no coordinate.",
			(*session).position,
		),
		look(
			"wait",
			"Does nothing for some seconds. Use it to let a desktop program finish before the next screenshot.",
			wait,
			screen.Duration(maxSeconds),
		),
		click(
			"left_click",
			"Clicks the left mouse button on the desktop. Use it to press a button or to focus a window or field.",
			left,
			1,
		),
		click("right_click", "Clicks the right mouse button on the desktop. Use it to open a context menu.", right, 1),
		click("middle_click", "Clicks the middle mouse button on the desktop. Use it to paste the selected text.", middle, 1),
		click("double_click", "Double-clicks on the desktop. Use it to open an item or to select a word.", left, 2),
		click("triple_click", "Triple-clicks on the desktop. Use it to select a whole line or paragraph.", left, 3),
		act(
			"left_click_drag",
			"Drags from one point of the desktop to another with the left button. "+
				"Use it to move something or to select a range.",
			(*session).drag,
			screen.Pixels("start_coordinate", 2, "The point [x, y] at which the drag starts."),
			to,
			held,
		),
		act(
			"mouse_move",
			"Moves the desktop's pointer without clicking. Use it to hover; a click moves the pointer by itself.",
			func(s *session, _ context.Context, in *input) error { return s.moveTo(in.Coordinate) },
			to,
		),
		act(
			"left_mouse_down",
			"Presses the left button where the desktop's pointer is, and keeps it down. "+
				"Use it to begin a drag of several moves.",
			func(s *session, _ context.Context, _ *input) error { return s.fake(xproto.ButtonPress, left) },
		),
		act(
			"left_mouse_up",
			"Releases the left button where the desktop's pointer is. Use it to end a drag of several moves.",
			func(s *session, _ context.Context, _ *input) error { return s.fake(xproto.ButtonRelease, left) },
		),
		act("scroll", "Turns the mouse wheel over a desktop window. Use it to bring more of its content into view.",
			func(s *session, _ context.Context, in *input) error {
				return s.click(in, wheel[in.Direction], int(in.Amount))
			},
			screen.Direction, screen.Field{
				Name:     "scroll_amount",
				Keywords: `"type":"integer","minimum":0,"maximum":1000`,
				About:    "How many notches of the wheel.",
			}, at, held),
		act(
			"type",
			"Types text into the desktop window that has the focus. Use it for text, and computer_key for shortcuts.",
			(*session).typeText,
			screen.Typed,
		),
		act(
			"key",
			"Presses a key or a chord on the desktop. Use it for shortcuts and for keys such as Return or Escape.",
			(*session).press,
			screen.Keys,
			screen.Repeat,
		),
		act(
			"hold_key",
			"Keeps a key or a chord down on the desktop for some seconds. Use it where a short press is not enough.",
			(*session).hold,
			screen.Keys,
			screen.Duration(maxSeconds),
		),
	}
}

// guarded gives an action the display to itself, in its present size.
func guarded(run action) action {
	return func(s *session, ctx context.Context, in *input) (toolcrib.Result, error) {
		if s.shared != nil {
			select {
			case s.shared <- struct{}{}:
				defer func() { <-s.shared }()
			case <-ctx.Done():
				return toolcrib.Result{}, toolcrib.Errorf(
					toolcrib.TransientFailure,
					"The display is busy with another run's action.",
				)
			}
		}
		// A server that has stopped answering would hold the call for ever.
		watchdog := time.AfterFunc((maxSeconds+65)*time.Second, s.disconnect)
		defer watchdog.Stop()
		size, err := xproto.GetGeometry(s.conn, xproto.Drawable(s.root)).Reply()
		if err != nil {
			return toolcrib.Result{}, err
		}
		s.frame = screen.Frame{X: int(size.Width), Y: int(size.Height)}
		return run(s, ctx, in)
	}
}

func acting(do func(*session, context.Context, *input) error) action {
	return func(s *session, ctx context.Context, in *input) (toolcrib.Result, error) {
		err := s.readKeyboard()
		if err == nil {
			err = do(s, ctx, in)
		}
		s.acted = time.Now()
		return toolcrib.TextResult("OK"), err
	}
}

func wait(_ *session, ctx context.Context, in *input) (toolcrib.Result, error) {
	return toolcrib.TextResult("OK"), retry.Sleep(ctx, screen.Seconds(in.Duration))
}

func (s *session) position(context.Context, *input) (toolcrib.Result, error) {
	pointer, err := xproto.QueryPointer(s.conn, s.root).Reply()
	if err != nil {
		return toolcrib.Result{}, err
	}
	at := s.frame.Seen(image.Pt(int(pointer.RootX), int(pointer.RootY)))
	return toolcrib.TextResult(fmt.Sprintf("X=%d, Y=%d", at.X, at.Y)), nil
}

func (s *session) moveTo(coordinate []float64) error {
	if coordinate == nil {
		return nil
	}
	at, err := s.frame.Real(coordinate[0], coordinate[1])
	if err != nil {
		return err
	}
	return s.move(at)
}

// holding runs during with the named keys down.
func (s *session) holding(names string, during func() error) error {
	chords, err := screen.Chords(names)
	if err != nil {
		return err
	}
	return s.chord(slices.Concat(chords...), during)
}

func (s *session) click(in *input, button byte, times int) error {
	return s.holding(in.Text, func() error {
		err := s.moveTo(in.Coordinate)
		for i := 0; i < times && err == nil; i++ {
			err = s.fake(xproto.ButtonPress, button)
			if err == nil {
				err = s.fake(xproto.ButtonRelease, button)
			}
		}
		return err
	})
}

func (s *session) drag(ctx context.Context, in *input) error {
	from, err := s.frame.Real(in.Start[0], in.Start[1])
	if err != nil {
		return err
	}
	to, err := s.frame.Real(in.Coordinate[0], in.Coordinate[1])
	if err != nil {
		return err
	}
	return s.holding(in.Text, func() error {
		err := s.move(from)
		if err == nil {
			err = s.fake(xproto.ButtonPress, left)
		}
		// Toolkits begin a drag only after some motion.
		const steps = 10
		for i := 1; i <= steps && err == nil; i++ {
			_ = retry.Sleep(ctx, 10*time.Millisecond)
			err = s.move(from.Add(to.Sub(from).Mul(i).Div(steps)))
		}
		if err != nil {
			return err
		}
		return s.fake(xproto.ButtonRelease, left)
	})
}

func (s *session) typeText(ctx context.Context, in *input) error {
	keys, err := screen.Typing(in.Text)
	if err != nil {
		return err
	}
	return s.tap(ctx, slices.Collect(slices.Chunk(keys, 1)))
}

func (s *session) press(ctx context.Context, in *input) error {
	chords, err := screen.Chords(in.Text)
	if err != nil {
		return err
	}
	return s.tap(ctx, slices.Repeat(chords, max(1, int(in.Repeat))))
}

func (s *session) hold(ctx context.Context, in *input) error {
	return s.holding(in.Text, func() error { return retry.Sleep(ctx, screen.Seconds(in.Duration)) })
}
