package screen

import (
	"cmp"
	"fmt"
	"image"
	"math"

	"github.com/toolcrib/toolcrib"
)

// The largest picture that every model takes. The API refuses a toolset's larger one instead of scaling it.
const (
	maxSide   = 1568
	maxPixels = 1_150_000
)

// A Frame is a screen's real size. The model sees it, and points at it, in the size of [Frame.Shown].
type Frame image.Point

// NewFrame checks a size that the user gave. Zero means the default.
func NewFrame(width, height int) (Frame, error) {
	f := Frame{cmp.Or(width, 1280), cmp.Or(height, 800)}
	if min(f.X, f.Y) < 200 || max(f.X, f.Y) > 4096 {
		return f, fmt.Errorf("the size is %d by %d, but width and height must be from 200 to 4096", f.X, f.Y)
	}
	return f, nil
}

// Shown returns the size of a screenshot.
func (f Frame) Shown() image.Point {
	w := float64(f.X)
	h := float64(f.Y)
	scale := min(1, maxSide/max(w, h), math.Sqrt(maxPixels/(w*h)))
	return image.Pt(max(1, int(w*scale)), max(1, int(h*scale)))
}

// Real returns the point on the screen that the model means.
func (f Frame) Real(x, y float64) (image.Point, error) {
	shown := f.Shown()
	if x < 0 || y < 0 || x >= float64(shown.X) || y >= float64(shown.Y) {
		return image.Point{}, toolcrib.Errorf(
			toolcrib.InvalidInput,
			"(%g, %g) is outside the screenshot, which is %d by %d pixels.",
			x,
			y,
			shown.X,
			shown.Y,
		)
	}
	return convert(image.Pt(int(x), int(y)), shown, image.Point(f)), nil
}

// Seen is the reverse of [Frame.Real].
func (f Frame) Seen(p image.Point) image.Point { return convert(p, image.Point(f), f.Shown()) }

// convert maps the centre of a pixel.
func convert(p, from, to image.Point) image.Point {
	return image.Pt((2*p.X+1)*to.X/(2*from.X), (2*p.Y+1)*to.Y/(2*from.Y))
}

// View returns the part of the screen that a [Region] means, or all of it for nil, and the size to show it in.
func (f Frame) View(region []float64) (part image.Rectangle, size image.Point, err error) {
	shown := f.Shown()
	if region == nil {
		return image.Rect(0, 0, f.X, f.Y), shown, nil
	}
	if region[0] >= region[2] || region[1] >= region[3] || region[2] > float64(shown.X) || region[3] > float64(shown.Y) {
		return part, size, toolcrib.Errorf(
			toolcrib.InvalidInput,
			"The region must have x0 < x1 <= %d and y0 < y1 <= %d.",
			shown.X,
			shown.Y,
		)
	}
	part = image.Rect(
		int(region[0])*f.X/shown.X,
		int(region[1])*f.Y/shown.Y,
		int(region[2])*f.X/shown.X,
		int(region[3])*f.Y/shown.Y,
	)
	size = image.Pt(shown.X, max(1, part.Dy()*shown.X/part.Dx()))
	if size.Y > shown.Y {
		size = image.Pt(max(1, part.Dx()*shown.Y/part.Dy()), shown.Y)
	}
	return part, size, nil
}
