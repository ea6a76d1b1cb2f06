// Package media reads what images and PDF files really are, whatever their
// labels say, and makes images fit a size.
package media

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // registers the format
	"image/jpeg"
	"image/png"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // registers the format
)

// MaxPixels is the largest image that [Shrink] decodes. A file of a few
// kilobytes can claim a size that would fill all memory.
const MaxPixels = 100_000_000

// ErrFormat reports data in none of the formats that the Messages API takes.
var ErrFormat = errors.New("not a JPEG, PNG, GIF or WebP image")

// Image returns the real type and size of a JPEG, PNG, GIF or WebP image. It
// reads only the header.
func Image(data []byte) (mime string, w, h int, err error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	// The program that imports us may have registered further formats.
	if format != "jpeg" && format != "png" && format != "gif" && format != "webp" {
		return "", 0, 0, ErrFormat
	}
	if err != nil {
		return "", 0, 0, fmt.Errorf("damaged %s image: %w", format, err)
	}
	if config.Width < 1 || config.Height < 1 {
		return "", 0, 0, fmt.Errorf("damaged %s image: it has no pixels", format)
	}
	return "image/" + format, config.Width, config.Height, nil
}

// Shrink returns an image of at most maxSide pixels a side and maxBytes bytes,
// with its type. One that fits comes back unchanged; any other is scaled in
// proportion and encoded as PNG, or as JPEG if it was one or must be to fit.
func Shrink(data []byte, maxSide, maxBytes int) (out []byte, mime string, err error) {
	mime, w, h, err := Image(data)
	if err != nil {
		return nil, "", err
	}
	long := max(w, h)
	if long <= maxSide && len(data) <= maxBytes {
		return data, mime, nil
	}
	if int64(w)*int64(h) > MaxPixels {
		return nil, "", fmt.Errorf(
			"the image is %d×%d pixels; at most %d million can be scaled", w, h, MaxPixels/1_000_000)
	}
	src, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, "", fmt.Errorf("damaged image: %w", err)
	}
	lossless := mime != "image/jpeg"
	for side := min(long, maxSide); side > 0; side = side * 2 / 3 {
		scaled := scale(src, max(1, w*side/long), max(1, h*side/long))
		var buf bytes.Buffer
		if lossless {
			if err := png.Encode(&buf, scaled); err != nil {
				return nil, "", err
			}
			if buf.Len() <= maxBytes {
				return buf.Bytes(), "image/png", nil
			}
			lossless = false
			buf.Reset()
		}
		src = onWhite(scaled)
		if err := jpeg.Encode(&buf, src, &jpeg.Options{Quality: 85}); err != nil {
			return nil, "", err
		}
		if buf.Len() <= maxBytes {
			return buf.Bytes(), "image/jpeg", nil
		}
	}
	return nil, "", fmt.Errorf("the image cannot be made to fit %d pixels a side and %d bytes", maxSide, maxBytes)
}

// scale halves the image until one more step reaches the size. That averages
// every pixel, without the large buffer that a kernel scaler needs.
func scale(src image.Image, w, h int) image.Image {
	for b := src.Bounds(); b.Dx() != w || b.Dy() != h; b = src.Bounds() {
		dst := image.NewRGBA(image.Rect(0, 0, max(w, b.Dx()/2), max(h, b.Dy()/2)))
		draw.ApproxBiLinear.Scale(dst, dst.Rect, src, b, draw.Src, nil)
		src = dst
	}
	return src
}

// onWhite removes transparency, which JPEG would show as black.
func onWhite(src image.Image) image.Image {
	dst := image.NewRGBA(src.Bounds())
	draw.Draw(dst, dst.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(dst, dst.Rect, src, dst.Rect.Min, draw.Over)
	return dst
}
