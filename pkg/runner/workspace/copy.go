package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// copyTree copies a file or a folder with its modes and times. It leaves out sockets and devices.
func copyTree(from, to string) error {
	_, err := copyNoted(from, to, func(string, *unix.Stat_t) {})
	return err
}

// copyNoted is copyTree that describes the copy, or returns nil if nothing was copied.
func copyNoted(from, to string, copied func(path string, stat *unix.Stat_t)) (*node, error) {
	return copier{newHelpers(), copied}.copy(placeOf(from), placeOf(to))
}

type copier struct {
	helpers helpers
	// copied is told of each file that has been made, by several goroutines.
	copied func(path string, stat *unix.Stat_t)
}

// place is a name in an open folder, which spares the kernel the walk along its whole path.
type place struct {
	folder     int
	name, path string
}

func placeOf(path string) place { return place{unix.AT_FDCWD, path, path} }

func (p place) open(flags int, mode uint32) (*os.File, error) {
	fd, err := unix.Openat(p.folder, p.name, flags|unix.O_CLOEXEC|unix.O_NOFOLLOW, mode)
	if err != nil {
		return nil, p.failure("open", err)
	}
	return os.NewFile(uintptr(fd), p.path), nil
}

func (p place) stat() (stat unix.Stat_t, err error) {
	err = unix.Fstatat(p.folder, p.name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, p.failure("lstat", err)
}

// setTime returns how the file looks afterwards.
func (p place) setTime(at unix.Timespec) (stat unix.Stat_t, err error) {
	if err := unix.UtimesNanoAt(p.folder, p.name, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return stat, p.failure("utimes", err)
	}
	return p.stat()
}

func (p place) failure(operation string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: operation, Path: p.path, Err: err}
}

func inFolder(folder *os.File, name string) place {
	return place{int(folder.Fd()), name, folder.Name() + "/" + name}
}

func (c copier) copy(from, to place) (*node, error) {
	original, err := from.stat()
	if err != nil {
		return nil, err
	}
	n := &node{Name: filepath.Base(to.name)}
	permissions := permissionsOf(&original)
	switch original.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		n.Children, err = c.copyFolder(from, to, permissions)
	case unix.S_IFREG:
		err = copyFile(from, to, permissions, original.Size)
	case unix.S_IFLNK:
		err = copyLink(from.path, to.path)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	made, err := to.setTime(original.Mtim)
	if err != nil {
		return nil, err
	}
	n.note(&made)
	c.copied(to.path, &made)
	return n, nil
}

func permissionsOf(stat *unix.Stat_t) uint32 {
	return uint32(stat.Mode) & 0o777 //nolint:unconvert // It is narrower on macOS.
}

func (c copier) copyFolder(from, to place, permissions uint32) ([]*node, error) {
	source, err := from.open(unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	entries, err := source.ReadDir(0)
	if err != nil {
		return nil, err
	}
	if err := unix.Mkdirat(to.folder, to.name, 0o700); err != nil {
		return nil, to.failure("mkdir", err)
	}
	target, err := to.open(unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	children, err := c.copyEntries(source, target, entries)
	if err != nil {
		return nil, err
	}
	return children, target.Chmod(fs.FileMode(permissions))
}

func (c copier) copyEntries(source, target *os.File, entries []fs.DirEntry) ([]*node, error) {
	children := make([]*node, len(entries))
	isWorthAHelper := func(i int) bool { return entries[i].IsDir() }
	err := c.helpers.each(len(entries), isWorthAHelper, func(i int) (err error) {
		name := entries[i].Name()
		children[i], err = c.copy(inFolder(source, name), inFolder(target, name))
		return err
	})
	return slices.DeleteFunc(children, func(child *node) bool { return child == nil }), err
}

func copyFile(from, to place, permissions uint32, size int64) error {
	source, err := from.open(unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.open(unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, permissions)
	if err != nil {
		return err
	}
	return errors.Join(copyContent(target, source, size), target.Close())
}

// mostCopiedByHand is the size up to which the kernel's own copying takes longer to start than to do.
const mostCopiedByHand = 16 << 10

func copyContent(target, source *os.File, size int64) error {
	if size > mostCopiedByHand {
		_, err := io.CopyN(target, source, size)
		return err
	}
	content := make([]byte, size)
	if _, err := io.ReadFull(source, content); err != nil {
		return err
	}
	_, err := target.Write(content)
	return err
}

func copyLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return err
	}
	return os.Symlink(target, to)
}

func namesIn(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(0)
}
