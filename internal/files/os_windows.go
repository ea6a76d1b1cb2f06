package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

const nonBlocking = 0

// tryLock locks a folder against other processes, by being the one to create a
// named event. It returns errLocked if one of them has it.
func tryLock(dir string) (unlock func(), err error) {
	name := windows.StringToUTF16Ptr(fmt.Sprintf(`Local\toolcrib-%x`, sha256.Sum256([]byte(fold(dir)))))
	event, err := windows.CreateEvent(nil, 0, 0, name)
	if errors.Is(err, windows.ERROR_ALREADY_EXISTS) {
		_ = windows.CloseHandle(event)
		return nil, errLocked
	}
	if err != nil {
		return nil, err
	}
	return func() { _ = windows.CloseHandle(event) }, nil
}

func keepOwner(*os.File, fs.FileInfo) {}
