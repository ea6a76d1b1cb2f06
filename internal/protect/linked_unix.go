//go:build unix

package protect

import (
	"io/fs"
	"syscall"
)

func linked(info fs.FileInfo) bool {
	st, ok := info.Sys().(*syscall.Stat_t)
	return ok && st.Nlink > 1 && info.Mode().IsRegular()
}
