package httpcall

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/retry"
	"github.com/toolcrib/toolcrib/tools/internal/clip"
)

const (
	maxResponse  = 16 << 20 // after decompression
	maxErrorBody = 8 << 10
	// maxErrorRead leaves a margin for masking even after a wide charset has been decoded.
	maxErrorRead = 4 * (maxErrorBody + clip.Margin)
)

// Status returns a response's status and location, in words.
func Status(resp *http.Response) string {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
	// A longer one is left out whole, since a cut could split a secret.
	if location := resp.Header.Get("Location"); location != "" && len(location) <= maxErrorBody {
		status += ", Location: " + location
	}
	return status
}

func read(resp *http.Response, harmless bool, mask clip.MaskFunc) toolcrib.Result {
	status := Status(resp)
	if !succeeded(resp) {
		return toolcrib.Result{Err: failure(resp, status, harmless, mask)}
	}

	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponse+clip.Margin))
	switch {
	case err != nil && harmless:
		return toolcrib.Result{Err: &toolcrib.Error{
			Kind:    toolcrib.TransientFailure,
			Message: "The response broke off: " + err.Error(),
			Cause:   err,
		}}
	case err != nil:
		return toolcrib.TextResult(status + ". The request succeeded, but its response broke off. Do not repeat it.")
	case len(bytes.TrimSpace(body)) == 0:
		return toolcrib.TextResult(status)
	}
	block := content(resp.Header.Get("Content-Type"), body)
	switch {
	case len(body) <= maxResponse:
		return toolcrib.Result{Content: []toolcrib.Block{block}}
	case block.Type != toolcrib.TextBlock:
		const format = "%s. The response (%s) is larger than %d MiB and was left out."
		return toolcrib.TextResult(fmt.Sprintf(format, status, block.MIMEType, maxResponse>>20))
	}
	note := fmt.Sprintf("[The response is larger than %d MiB. Only its start follows.]", maxResponse>>20)
	start := clip.Head(block.Text, maxResponse, mask)
	return toolcrib.Result{Content: []toolcrib.Block{toolcrib.Text(note), toolcrib.Text(start)}}
}

func succeeded(resp *http.Response) bool {
	// A 303 after a write points at what the write has made.
	pointsAtResult := resp.StatusCode == http.StatusSeeOther && resp.Request.Method != http.MethodGet
	return resp.StatusCode < 300 || resp.StatusCode == http.StatusNotModified || pointsAtResult
}

func failure(resp *http.Response, status string, harmless bool, mask clip.MaskFunc) *toolcrib.Error {
	e := &toolcrib.Error{Kind: kindOf(resp.StatusCode, harmless), Message: status}
	if resp.StatusCode < 400 {
		e.Message += ". The redirect was not followed: it leaves the server, changes the method or does not end"
	}
	e.RetryAfter = retry.After(resp.Header)
	if e.RetryAfter > 0 && e.Kind == toolcrib.TransientFailure {
		e.Message += fmt.Sprintf(". Wait %s before trying again", e.RetryAfter.Round(time.Second))
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorRead)) // the status says enough without it
	text := content(resp.Header.Get("Content-Type"), body).String()
	if len(text) > maxErrorBody {
		text = clip.Head(text, maxErrorBody, mask) + "…"
	}
	text = strings.TrimSpace(text)
	if text != "" {
		e.Message += "\n" + text
	}
	return e
}

// TimedOut reports whether a status below 500 says that a server or a proxy gave up
// waiting. The request may have taken effect all the same.
func TimedOut(status int) bool {
	const clientClosedRequest = 499 // nginx's, which proxies pass on
	return status == http.StatusRequestTimeout || status == clientClosedRequest
}

func kindOf(status int, harmless bool) toolcrib.Kind {
	switch status {
	case http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden,
		http.StatusProxyAuthRequired, http.StatusUnavailableForLegalReasons:
		return toolcrib.PermissionDenied
	case http.StatusNotFound, http.StatusGone:
		return toolcrib.NotFound
	case http.StatusLocked, http.StatusTooEarly, http.StatusTooManyRequests:
		return toolcrib.TransientFailure
	case http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusUnsupportedMediaType,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return toolcrib.Internal
	}
	switch {
	case status < 400 && harmless:
		return toolcrib.Internal
	case status < 400, status >= 500, TimedOut(status):
		return unanswered(harmless)
	}
	return toolcrib.InvalidInput
}

// content makes a block of a body. The bytes decide what is a picture or a PDF,
// since servers often call them application/octet-stream.
func content(contentType string, body []byte) toolcrib.Block {
	declared := MediaType(contentType)
	sniffed := MediaType(http.DetectContentType(body))
	textual := strings.HasPrefix(declared, "text/") || IsJSON(declared) || strings.HasSuffix(declared, "xml")
	switch {
	case sniffed == "application/pdf":
		return toolcrib.Document("", body)
	case strings.HasPrefix(sniffed, "image/") && !utf8.Valid(body):
		return toolcrib.Image(body)
	case strings.HasPrefix(declared, "audio/"):
		return toolcrib.Block{Type: toolcrib.AudioBlock, Data: body, MIMEType: declared}
	case !textual && !strings.HasPrefix(sniffed, "text/") && (!utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0):
		return toolcrib.Block{Type: toolcrib.DocumentBlock, Data: body, MIMEType: cmp.Or(declared, sniffed)}
	}
	_, params, _ := mime.ParseMediaType(contentType) // without a charset it is UTF-8
	charset, err := htmlindex.Get(params["charset"])
	if err != nil {
		charset = unicode.UTF8
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), body) // decoders replace what they cannot read
	return toolcrib.Text(string(text))
}
