package media

import (
	"bytes"
	"errors"
	"regexp"
	"sync"
)

var (
	encryptEntry = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/Encrypt\s*(?:\d+\s+\d+\s+R|<<)`) })
	pageObject   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/Type\s*/Page\b`) })
)

// ErrNotPDF reports data of another format.
var ErrNotPDF = errors.New("not a PDF file")

// PDF returns the number of pages of a PDF file, or 0 where only a full parser
// could tell. It fails for other data and for an encrypted file.
func PDF(data []byte) (pages int, err error) {
	if !bytes.Contains(data[:min(len(data), 1024)], []byte("%PDF-")) {
		return 0, ErrNotPDF
	}
	// Streams hold the text of pages, which may well speak of PDF syntax.
	var structure []byte
	for rest := data; len(rest) > 0; {
		var before []byte
		before, rest, _ = bytes.Cut(rest, []byte("stream"))
		structure = append(structure, before...)
		if bytes.HasSuffix(bytes.TrimSpace(before), []byte(">>")) {
			_, rest, _ = bytes.Cut(rest, []byte("endstream"))
		}
	}
	if encryptEntry().Match(structure) {
		return 0, errors.New("the PDF file is encrypted")
	}
	// Pages may be packed into object streams, or repeated by a later revision.
	revisions := bytes.Count(structure, []byte("%%EOF")) - bytes.Count(structure, []byte("/Linearized"))
	if revisions > 1 || bytes.Contains(structure, []byte("/ObjStm")) {
		return 0, nil
	}
	return len(pageObject().FindAllIndex(structure, -1)), nil
}
