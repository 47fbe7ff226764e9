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
	made, err := to.finish(modeOf(&original), original.Mtim)
	if err != nil {
		return nil, err
	}
	n.note(&made)
	c.copied(to.path, &made)
	return n, nil
}

func modeOf(stat *unix.Stat_t) uint32 {
	return uint32(stat.Mode) //nolint:unconvert // It is narrower on macOS.
}

const permissionBits = 0o777

func permissionsOf(stat *unix.Stat_t) uint32 { return modeOf(stat) & permissionBits }

func (c copier) copyFolder(from, to place, permissions uint32) (children []*node, err error) {
	source, entries, err := from.list()
	if err != nil {
		return nil, err
	}
	defer source.Close()
	err = to.makeFolder(permissions, func(target *os.File) (err error) {
		children, err = c.copyEntries(source, target, entries)
		return err
	})
	return children, err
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

// mostCopiedByHand is the size up to which the kernel's own copying takes longer to start than to do.
const mostCopiedByHand = 16 << 10

func copyFile(from, to place, permissions uint32, size int64) error {
	if size <= mostCopiedByHand {
		content, err := from.read(size)
		if err != nil {
			return err
		}
		return to.write(content, permissions)
	}
	source, err := from.open(unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.open(createFlags, permissions)
	if err != nil {
		return err
	}
	_, err = io.CopyN(target, source, size)
	return errors.Join(err, target.Close())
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
