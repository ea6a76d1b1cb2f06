package computer

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"time"

	"github.com/jezek/xgb/xproto"
	"golang.org/x/image/draw"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/retry"
)

// redraw is the time that programs get to show the effect of an action.
const redraw = 300 * time.Millisecond

func (s *session) screenshot(ctx context.Context, in *input) (toolcrib.Result, error) {
	part, size, err := s.frame.View(in.Region)
	if err == nil {
		err = retry.Sleep(ctx, redraw-time.Since(s.acted))
	}
	if err != nil {
		return toolcrib.Result{}, err
	}
	reply, err := xproto.GetImage(s.conn, xproto.ImageFormatZPixmap, xproto.Drawable(s.root),
		int16(part.Min.X), int16(part.Min.Y), uint16(part.Dx()), uint16(part.Dy()), ^uint32(0)).Reply()
	if err != nil {
		return toolcrib.Result{}, err
	}
	littleEndian := xproto.Setup(s.conn).ImageByteOrder == xproto.ImageOrderLSBFirst
	if reply.Depth != 24 || len(reply.Data) != 4*part.Dx()*part.Dy() || !littleEndian {
		return toolcrib.Result{}, toolcrib.Errorf(
			toolcrib.Internal,
			"Screenshots need a little-endian display with 24-bit colour; this one has %d bits.",
			reply.Depth,
		)
	}
	picture := &image.RGBA{Pix: reply.Data, Stride: 4 * part.Dx(), Rect: part}
	for p := picture.Pix; len(p) >= 4; p = p[4:] {
		p[0], p[2] = p[2], p[0] // X gives blue first
		p[3] = 0xff
	}
	if size != part.Size() {
		scaled := image.NewRGBA(image.Rectangle{Max: size})
		draw.BiLinear.Scale(scaled, scaled.Rect, picture, part, draw.Src, nil)
		picture = scaled
	}
	var out bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, picture)
	return toolcrib.Result{Content: []toolcrib.Block{toolcrib.Image(out.Bytes())}}, err
}
