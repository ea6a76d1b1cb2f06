package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// build makes an empty root, and mounts in it the trees that were taken from the old one.
func (pl *plan) build() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	mounts := pl.Mounts
	for _, name := range devices {
		mounts = append(mounts, mount{name, name, readOnly}) // devices stay writable, but not their modes
	}
	trees := make([]int, len(mounts))
	for i, m := range mounts {
		var err error
		if m.Source != "" {
			if trees[i], err = take(m.Source, m.Access); err != nil {
				return err
			}
		}
	}
	if err := newRoot(); err != nil {
		return err
	}
	for name, target := range pl.Links {
		if err := link(name, target); err != nil {
			return err
		}
	}
	// Folders made in /tmp only to hold a mount are read-only, so that a write beside the workspace fails as it would elsewhere.
	frames := []string{"/"}
	for i, m := range mounts {
		if first, _, deep := strings.Cut(strings.TrimPrefix(m.Path, "/tmp/"), "/"); deep && first != "" {
			if frame := "/tmp/" + first; os.Mkdir(frame, 0o755) == nil {
				frames = append(frames, frame)
				if err := mountNew("tmpfs", frame, 0, "mode=755"); err != nil {
					return err
				}
			}
		}
		if m.Access == emptied {
			frames = append(frames, m.Path)
		}
		if err := attach(m, trees[i]); err != nil {
			return fmt.Errorf("%s: %w", m.Path, err)
		}
	}
	for _, frame := range frames {
		if err := unix.MountSetattr(unix.AT_FDCWD, frame, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return err
		}
	}
	return nil
}

func link(name, target string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.Symlink(target, name))
}

// take returns a detached copy of the mounts at and under source.
func take(source string, a access) (int, error) {
	at, err := openReal(source)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", source, err)
	}
	tree, err := unix.OpenTree(at, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", source, err)
	}
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID}
	if a != writable {
		attr.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	return tree, errors.Join(unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr), unix.Close(at))
}

// blank is a file that nobody may open, to mount over hidden ones.
const blank = "/dev/.hidden"

// gitConfig lets git commit where neither the repository nor a listed ~/.gitconfig names an author.
const gitConfig = "[user]\n\tname = Claude\n\temail = claude@toolcrib.invalid\n"

func newRoot() error {
	const stage = "/dev" // any folder will do, as all that is needed of the old root has been taken
	if err := mountNew("tmpfs", stage, 0, "mode=755"); err != nil {
		return err
	}
	// It shows only the sandbox's processes, and is read-only because root may write to much of it without privileges.
	if err := mountNew("proc", stage+"/proc", unix.MS_RDONLY|unix.MS_NOEXEC|unix.MS_NODEV, ""); err != nil {
		return err
	}
	if err := os.Chdir(stage); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return errors.Join(
		mountNew("tmpfs", "/tmp", unix.MS_NODEV, "mode=1777"),
		mountNew("tmpfs", "/dev/shm", unix.MS_NODEV, "mode=1777"),
		mountNew("devpts", "/dev/pts", 0, "ptmxmode=666"),
		os.Mkdir(home, 0o700),
		os.WriteFile(blank, nil, 0),
		os.Mkdir("/etc", 0o755),
		os.WriteFile("/etc/gitconfig", []byte(gitConfig), 0o644),
		os.Symlink("pts/ptmx", "/dev/ptmx"),
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("fd/0", "/dev/stdin"),
		os.Symlink("fd/1", "/dev/stdout"),
		os.Symlink("fd/2", "/dev/stderr"),
	)
}

func mountNew(fstype, dir string, flags uintptr, options string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(fstype, dir, fstype, flags|unix.MS_NOSUID, options); err != nil {
		return fmt.Errorf("mount %s: %w", fstype, err)
	}
	return nil
}

func attach(m mount, tree int) error {
	info, err := os.Lstat(m.Path)
	switch {
	case m.Access == emptied:
		return mountNew("tmpfs", m.Path, 0, "mode=755")
	case m.Access == hidden && err == nil && info.IsDir():
		return mountNew("tmpfs", m.Path, unix.MS_RDONLY, "mode=0")
	case m.Access == hidden && err == nil:
		tree, err = take(blank, hidden)
	case err != nil:
		err = mountPoint(m.Path, tree)
	}
	if err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, m.Path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func mountPoint(name string, tree int) error {
	if isDir(tree) {
		return os.MkdirAll(name, 0o755)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, nil, 0))
}
