package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib"
)

const (
	maxImage   = 20 << 20
	maxListing = 1000
	sniffed    = 4096 // the bytes by which a file's kind is judged
)

func (f *Folder) view(ctx context.Context, p Path, lines []int) (toolcrib.Result, error) {
	e, err := f.openEntry(p, toRead)
	if err != nil {
		return toolcrib.Result{}, err
	}
	defer e.dir.Close()
	if e.info.IsDir() {
		return f.list(e)
	}
	first, last, err := lineRange(lines)
	if err != nil {
		return toolcrib.Result{}, err
	}
	file, err := e.open()
	if err != nil {
		return toolcrib.Result{}, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()

	buffered := bufio.NewReaderSize(file, 64<<10)
	start, _ := buffered.Peek(sniffed)
	var r io.Reader = buffered
	// Other kinds of image have marks that plain text can start with, and Claude takes none of them.
	kind := http.DetectContentType(start)
	isImage := slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind)
	encoding := wideEncoding(string(start))
	switch {
	case isImage && e.info.Size() <= maxImage:
		data, err := io.ReadAll(io.LimitReader(r, maxImage))
		return toolcrib.Result{Content: []toolcrib.Block{toolcrib.Image(data)}}, err
	case encoding != nil:
		r = encoding.NewDecoder().Reader(r)
	case isBinary(string(start)):
		return toolcrib.Result{}, fail(toolcrib.InvalidInput,
			"Error: %s (%s) is neither text nor an image of at most %s.", p.Shown, size(e.info.Size()), size(maxImage))
	case bytes.HasPrefix(start, []byte(bom)):
		_, _ = buffered.Discard(len(bom))
	}
	text, err := numbered(r, first, last, f.MaxView, f.Mask)
	if text == "" && err == nil {
		return toolcrib.TextResult("The file " + p.Shown + " is empty."), nil
	}
	return toolcrib.TextResult("Here's the content of " + p.Shown + " with line numbers:\n" + text), err
}

// lineRange returns the first and last line that a view_range means. Without one, that is all lines.
func lineRange(viewRange []int) (first, last int, err error) {
	if len(viewRange) != 2 {
		return 1, math.MaxInt, nil
	}
	first = viewRange[0]
	last = viewRange[1]
	if last == -1 {
		last = math.MaxInt
	}
	if first < 1 || last < first {
		return 0, 0, fail(toolcrib.InvalidInput,
			"Error: Invalid `view_range` [%d, %d]. Lines count from 1, and the last is -1 or not before the first.",
			viewRange[0], viewRange[1])
	}
	return first, last, nil
}

// numbered returns lines first to last, in about limit characters. It holds no more of the input than it shows.
func numbered(input io.Reader, first, last, limit int, mask func(string) string) (string, error) {
	r := bufio.NewReaderSize(input, 64<<10)
	skipped, err := skipLines(r, first-1)
	if errors.Is(err, io.EOF) && first > 1 {
		return "", fail(toolcrib.InvalidInput,
			"Error: Invalid `view_range`: it starts at line %d, and the file has %d lines.", first, skipped)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	var out []string
	for n := first; n <= last; n++ {
		raw, err := readLine(r, limit*utf8.UTFMax+toolcrib.MaxSecretLength)
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		if raw == "" {
			break
		}
		line := strings.TrimSuffix(shown(raw), "\n")
		length := utf8.RuneCountInString(line)
		if length > limit && n == first {
			// Masked with and without what follows, the start differs only where a secret lies across the cut.
			start := mask(string([]rune(line)[:limit]))
			start = start[:sharedHead(start, mask(line))]
			note := fmt.Sprintf("[Line %d is cut after %d characters. Any further lines start at view_range [%d, -1].]",
				n, limit, n+1)
			out = append(out, fmt.Sprintf("%6d\t%s", n, start), note)
			break
		}
		if length > limit {
			out = append(out, fmt.Sprintf("[Cut here. Go on with view_range [%d, -1].]", n))
			break
		}
		out = append(out, fmt.Sprintf("%6d\t%s", n, line))
		limit -= length + 8 // the number counts too
	}
	return strings.Join(out, "\n"), nil
}

// skipLines passes over n lines. If no line follows them, it returns how many there are, and io.EOF.
func skipLines(r *bufio.Reader, n int) (int, error) {
	seen := 0
	open := false
	for {
		if _, err := r.Peek(1); err != nil {
			if open {
				seen++
			}
			return seen, err
		}
		if seen == n {
			return n, nil
		}
		chunk, _ := r.Peek(r.Buffered())
		if count := bytes.Count(chunk, []byte("\n")); seen+count < n {
			seen += count
		} else {
			end := 0
			for ; seen < n; seen++ {
				end += bytes.IndexByte(chunk[end:], '\n') + 1
			}
			chunk = chunk[:end]
		}
		open = chunk[len(chunk)-1] != '\n'
		_, _ = r.Discard(len(chunk))
	}
}

// readLine returns the next line with its ending, or its start if it is longer than most.
func readLine(r *bufio.Reader, most int) (string, error) {
	var line []byte
	for {
		chunk, err := r.ReadSlice('\n')
		line = append(line, chunk...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return string(line), err
		}
		if len(line) > most {
			return string(line), nil
		}
	}
}

func (f *Folder) list(e *entry) (toolcrib.Result, error) {
	dir, err := e.dir.OpenRoot(e.name)
	if err != nil {
		return toolcrib.Result{}, err
	}
	defer dir.Close()
	if opened, err := dir.Stat("."); err != nil || !os.SameFile(e.info, opened) {
		return toolcrib.Result{}, errChanged
	}
	lines := []string{
		fmt.Sprintf(
			"Here're the files and directories up to 2 levels deep in %s, excluding hidden items and node_modules:",
			e.Shown,
		),
	}
	err = fs.WalkDir(dir.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // an unreadable folder is listed without its content
		}
		info, err := d.Info()
		skipped := name != "." && (d.Name()[0] == '.' || d.Name() == "node_modules")
		listed := err == nil && !skipped &&
			!f.protects(filepath.Join(f.Dir, e.Rel, name), nil, toRead)
		if listed && len(lines) > maxListing {
			lines = append(lines, fmt.Sprintf("[Cut after %d entries. View a subdirectory for more.]", maxListing))
			return fs.SkipAll
		}
		if listed {
			full := path.Join(filepath.ToSlash(e.Shown), name)
			if d.IsDir() && name != "." {
				full += "/"
			}
			lines = append(lines, size(info.Size())+"\t"+full)
		}
		if d.IsDir() && (!listed || strings.Contains(name, "/")) {
			return fs.SkipDir
		}
		return nil
	})
	return toolcrib.TextResult(strings.Join(lines, "\n")), err
}

func size(bytes int64) string {
	value := float64(bytes)
	unit := 0
	for ; value >= 1024 && unit < 4; unit++ {
		value /= 1024
	}
	if unit == 0 {
		return fmt.Sprintf("%dB", bytes)
	}
	return fmt.Sprintf("%.1f%c", value, " KMGT"[unit])
}
