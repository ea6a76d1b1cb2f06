package files

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/protect"
)

// maxEdit is the size of the largest file that can be edited.
const maxEdit = 64 << 20

// turns queues this process's changes to each folder.
var turns sync.Map

// exclusively runs change while no other change to the folder runs, in this process or another.
func (f *Folder) exclusively(ctx context.Context, change func() error) error {
	slot, _ := turns.LoadOrStore(f.Dir, make(chan struct{}, 1))
	turn := slot.(chan struct{})
	busy := toolcrib.Errorf(toolcrib.TransientFailure, "Another change is still under way, so nothing was done.")
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return busy
	}
	for {
		unlock, err := tryLock(f.Dir)
		if err == nil {
			defer unlock()
			return change()
		}
		if !errors.Is(err, errLocked) {
			return err
		}
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return busy
		}
	}
}

// edit rewrites a file, and starts again if a program that takes no lock has changed it meanwhile.
func (f *Folder) edit(p Path, why intent, change func(string) (string, error)) (err error) {
	for range 5 {
		if err = f.editOnce(p, why, change); !errors.Is(err, errChanged) {
			break
		}
	}
	return err
}

func (f *Folder) editOnce(p Path, why intent, change func(string) (string, error)) error {
	var old string
	e, err := f.openEntry(p, toChange)
	creates := why == toCreate && isNotFound(err)
	if err != nil && !creates {
		return err
	}
	if !creates {
		defer e.dir.Close()
		old, err = e.read()
		if err != nil {
			return err
		}
	}
	if why != toCreate && isBinary(old[:min(len(old), sniffed)]) {
		return fail(
			toolcrib.InvalidInput,
			"Error: %s has NUL bytes, so it is binary or UTF-16 without a byte order mark, and an edit would damage it.",
			p.Shown,
		)
	}
	edited, err := inEncoding(old, change)
	if err != nil {
		return err
	}
	if err := f.admit(len(edited)-len(old), p); err != nil {
		return err
	}
	if e == nil { // folders are made only now that the change is certain
		e, err = f.openEntry(p, toCreate)
		if err != nil {
			return err
		}
		defer e.dir.Close()
		if e.info != nil {
			return errChanged
		}
	}
	return e.write(edited)
}

// admit asks whether the folder may grow by some bytes, and by the names in p that are new.
func (f *Folder) admit(bytes int, p Path) error {
	if f.Admit == nil {
		return nil
	}
	names := 0
	for rel := p.Rel; rel != "."; rel = filepath.Dir(rel) {
		if _, err := os.Lstat(filepath.Join(f.Dir, rel)); err != nil {
			names++
		}
	}
	return f.Admit(int64(bytes), names)
}

func (e *entry) read() (string, error) {
	file, err := e.open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	if e.info.Size() > maxEdit {
		return "", fail(
			toolcrib.InvalidInput,
			"Error: %s has %d bytes; the limit for editing is %d.",
			e.Shown,
			e.info.Size(),
			maxEdit,
		)
	}
	if e.info.Mode()&0o222 == 0 {
		return "", toolcrib.Errorf(toolcrib.PermissionDenied, "%s is read-only.", e.Shown)
	}
	var text strings.Builder
	text.Grow(int(e.info.Size()))
	_, err = io.CopyN(&text, file, e.info.Size())
	if errors.Is(err, io.EOF) {
		err = errChanged
	}
	return text.String(), err
}

// wideEncoding returns the encoding of a file that starts with the byte order mark of UTF-16 or
// UTF-32, and otherwise nil.
func wideEncoding(start string) encoding.Encoding {
	switch {
	case strings.HasPrefix(start, "\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case strings.HasPrefix(start, "\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case strings.HasPrefix(start, "\xff\xfe"):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case strings.HasPrefix(start, "\xfe\xff"):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// isBinary reports whether a file that starts so is no text.
func isBinary(start string) bool {
	return wideEncoding(start) == nil && strings.Contains(start, "\x00")
}

// inEncoding applies a change to the text of a file, and keeps its byte order mark and encoding.
func inEncoding(raw string, change func(string) (string, error)) (string, error) {
	if enc := wideEncoding(raw); enc != nil {
		text, _ := enc.NewDecoder().String(raw)
		if again, _ := enc.NewEncoder().String(text); again != raw {
			return "", fail(toolcrib.InvalidInput,
				"Error: The file starts as UTF-16 or UTF-32 but is not valid, so an edit would damage it.")
		}
		text, err := change(text)
		if err != nil {
			return "", err
		}
		return enc.NewEncoder().String(text)
	}
	text, marked := strings.CutPrefix(raw, bom)
	text, err := change(text)
	if marked && !strings.HasPrefix(text, bom) {
		text = bom + text
	}
	return text, err
}

// write replaces the file in one step, so that a crash leaves the old content or the new.
func (e *entry) write(content string) error {
	mode := fs.FileMode(0o666)
	if e.info != nil {
		mode = 0o600
	}
	temp := ".toolcrib-" + rand.Text()
	file, err := e.dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() { _ = e.dir.Remove(temp) }()
	if err := e.fill(file, content); err != nil {
		_ = file.Close()
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	if !e.unchanged() {
		return errChanged
	}
	return e.dir.Rename(temp, e.name)
}

// fill writes content to a new file, gives it the entry's owner and mode, and flushes it to disk.
func (e *entry) fill(file *os.File, content string) error {
	if _, err := file.WriteString(content); err != nil {
		return err
	}
	if e.info != nil {
		keepOwner(file, e.info)
		if err := file.Chmod(e.info.Mode()); err != nil {
			return err
		}
	}
	return file.Sync()
}

// unchanged reports whether the file is as it was when the entry was opened, or is still absent.
func (e *entry) unchanged() bool {
	now, err := e.dir.Lstat(e.name)
	if e.info == nil {
		return err != nil
	}
	return err == nil && os.SameFile(now, e.info) && now.Size() == e.info.Size() && now.ModTime().Equal(e.info.ModTime())
}

// Delete removes a file, or a folder with all in it. It is for folders with nothing protected.
func (f *Folder) Delete(ctx context.Context, p Path) error {
	return explain(f.exclusively(ctx, func() error {
		e, err := f.openEntry(p, toChange)
		if isNotFound(err) {
			return nothingAt(p)
		}
		if err != nil {
			return err
		}
		defer e.dir.Close()
		return e.dir.RemoveAll(e.name)
	}), p.Shown)
}

// Rename moves a file or folder, and never over another. It is for folders with nothing protected.
func (f *Folder) Rename(ctx context.Context, from, to Path) error {
	return explain(f.exclusively(ctx, func() error {
		root, err := os.OpenRoot(f.Dir)
		if err != nil {
			return err
		}
		defer root.Close()
		if _, err := root.Lstat(from.Rel); errors.Is(err, fs.ErrNotExist) {
			return nothingAt(from)
		} else if err != nil {
			return err
		}
		if _, err := root.Lstat(to.Rel); err == nil {
			return fail(toolcrib.InvalidInput, "Error: The destination %s already exists", to.Shown)
		}
		if protect.Within(from.Rel, to.Rel) {
			return fail(toolcrib.InvalidInput, "Error: %s cannot be moved into itself", from.Shown)
		}
		if err := f.admit(0, Path{Rel: filepath.Dir(to.Rel)}); err != nil {
			return err
		}
		if err := root.MkdirAll(filepath.Dir(to.Rel), 0o777); err != nil {
			return explain(err, to.Shown)
		}
		return root.Rename(from.Rel, to.Rel)
	}), from.Shown)
}
