package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/toolcrib/toolcrib"
)

var (
	errChanged = errors.New("changed meanwhile")
	errLocked  = errors.New("locked by another process")
)

// fail returns an error in the exact words that Claude has been trained on.
func fail(kind toolcrib.Kind, format string, args ...any) error {
	return &toolcrib.Error{Kind: kind, Message: fmt.Sprintf(format, args...), Verbatim: true}
}

// nothingAt is the error of delete and rename, whose words differ from those of view.
func nothingAt(p Path) error {
	return fail(toolcrib.NotFound, "Error: The path %s does not exist", p.Shown)
}

func refuse(p Path) error {
	return toolcrib.Errorf(
		toolcrib.PermissionDenied,
		"%s is protected: it holds configuration, state or credentials.",
		p.Shown,
	)
}

// explain words an error of the file system, without the real path.
func explain(err error, shown string) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkErr.Err
	}
	switch _, worded := errors.AsType[*toolcrib.Error](err); {
	case err == nil, worded:
		return err
	case errors.Is(err, fs.ErrNotExist):
		return fail(toolcrib.NotFound, "The path %s does not exist. Please provide a valid path.", shown)
	case errors.Is(err, fs.ErrPermission):
		return toolcrib.Errorf(toolcrib.PermissionDenied, "%s: %w", shown, err)
	case errors.Is(err, errChanged):
		return toolcrib.Errorf(toolcrib.TransientFailure, "Another program keeps changing %s, so nothing was done.", shown)
	}
	return toolcrib.Errorf(toolcrib.InvalidInput, "%s: %w", shown, err)
}

func isNotFound(err error) bool {
	known, ok := errors.AsType[*toolcrib.Error](err)
	return ok && known.Kind == toolcrib.NotFound
}
