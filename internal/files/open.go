package files

import "os"

// Open opens a regular file whose content is to leave the machine, so it
// refuses every protected path, even one that may be viewed.
func (f *Folder) Open(p Path) (*os.File, error) {
	e, err := f.openEntry(p, toChange)
	if err != nil {
		return nil, err
	}
	defer e.dir.Close()
	file, err := e.open()
	if err != nil {
		return nil, explain(err, p.Shown)
	}
	return file, nil
}
