package textfile

import "strconv"

// A Pos is a place in a file. Line is zero for the file as a whole.
type Pos struct {
	File string
	Line int
}

// String returns "file:line".
func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// An Error is a fault at one place in a file.
type Error struct {
	Pos
	Path string // such as tools[2].timeout; may be empty
	Err  error
}

func (e *Error) Error() string {
	text := e.Err.Error()
	for _, prefix := range []string{e.Path, e.Pos.String()} {
		if prefix != "" {
			text = prefix + ": " + text
		}
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

// Split returns the errors that errors.Join has joined in err, at any depth.
func Split(err error) (errs []error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		if err != nil {
			errs = append(errs, err)
		}
		return errs
	}
	for _, one := range joined.Unwrap() {
		errs = append(errs, Split(one)...)
	}
	return errs
}
