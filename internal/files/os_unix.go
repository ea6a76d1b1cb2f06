//go:build unix

package files

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// nonBlocking keeps a file that has just been swapped for a named pipe from hanging the open.
const nonBlocking = syscall.O_NONBLOCK

// tryLock locks a folder against other processes. It returns errLocked if one of them has it.
func tryLock(dir string) (unlock func(), err error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	// Where the file system has no locks, the check before each rename still stands.
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		_ = f.Close()
		return nil, errLocked
	}
	return func() { _ = f.Close() }, nil
}

// keepOwner gives a file the group and owner of the one it replaces, as far as we may.
func keepOwner(f *os.File, old fs.FileInfo) {
	if st, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = f.Chown(-1, int(st.Gid))
		_ = f.Chown(int(st.Uid), -1)
	}
}
