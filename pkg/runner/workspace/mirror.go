package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/durable"
)

// node is a file or a folder as it was when it last matched its original. No program can set a ctime, so an unchanged one means an unchanged file.
type node struct {
	Name     string
	Inode    uint64
	Changed  int64
	IsFolder bool
	Children []*node
}

func (n *node) note(stat *unix.Stat_t) {
	n.Inode, n.Changed, n.IsFolder = stat.Ino, stat.Ctim.Nano(), stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

// matches is never true where the file system counts whole seconds, within which a change could hide.
func (n *node) matches(stat *unix.Stat_t) bool {
	return n.Inode == stat.Ino && n.Changed == stat.Ctim.Nano() && stat.Ctim.Nsec != 0
}

// clockTick is the longest that the clock by which files are stamped stands still.
const clockTick = 10 * time.Millisecond

// copyTree copies a file or a folder with its modes and times. It leaves out sockets and devices.
func copyTree(from, to string) error {
	_, err := copyNoted(from, to)
	return err
}

// copyNoted is copyTree that describes the copy, or returns nil if nothing was copied.
func copyNoted(from, to string) (n *node, err error) {
	info, err := os.Lstat(from)
	if err != nil {
		return nil, err
	}
	n = &node{Name: filepath.Base(to)}
	switch {
	case info.IsDir():
		n.Children, err = copyFolder(from, to, info.Mode())
	case info.Mode().IsRegular():
		err = copyFile(from, to, info.Mode())
	case info.Mode()&fs.ModeSymlink != 0:
		err = copyLink(from, to)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := setTime(to, info.ModTime()); err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	err = unix.Lstat(to, &stat)
	n.note(&stat)
	return n, err
}

func setTime(path string, at time.Time) error {
	stamp := unix.NsecToTimespec(at.UnixNano())
	return unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{stamp, stamp}, unix.AT_SYMLINK_NOFOLLOW)
}

func namesIn(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(0)
}

func copyFolder(from, to string, mode fs.FileMode) (children []*node, err error) {
	names, err := namesIn(from)
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return nil, err
	}
	for _, name := range names {
		child, err := copyNoted(from+"/"+name, to+"/"+name)
		if err != nil {
			return nil, err
		}
		if child != nil {
			children = append(children, child)
		}
	}
	return children, os.Chmod(to, mode.Perm())
}

// copyFile opens its files by descriptor, which spares each the calls that would try it with the poller.
func copyFile(from, to string, mode fs.FileMode) error {
	in, err := unix.Open(from, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: from, Err: err}
	}
	source := os.NewFile(uintptr(in), from)
	defer source.Close()
	out, err := unix.Open(to, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, uint32(mode.Perm()))
	if err != nil {
		return &fs.PathError{Op: "create", Path: to, Err: err}
	}
	target := os.NewFile(uintptr(out), to)
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

func copyLink(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return err
	}
	return os.Symlink(target, to)
}

// mirror is a copy that can be put back to its original.
type mirror struct {
	// original returns the file that a path of the copy was made from.
	original func(path string) string
	// changed is set once anything has been put back.
	changed bool
}

// restore puts back what n describes. It is the entry of that name in the folder dir, which is open as parent.
func (m *mirror) restore(parent int, dir string, n *node) error {
	var stat unix.Stat_t
	err := unix.Fstatat(parent, n.Name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	switch {
	case err == nil && n.IsFolder && stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return m.restoreFolder(dir+"/"+n.Name, n, n.matches(&stat))
	case err == nil && n.matches(&stat):
		return nil
	}
	return m.replace(dir+"/"+n.Name, n)
}

func (m *mirror) replace(path string, n *node) error {
	m.changed = true
	if err := durable.RemoveAll(path); err != nil {
		return err
	}
	fresh, err := copyNoted(m.original(path), path)
	if err == nil && fresh == nil {
		err = fs.ErrNotExist
	}
	if err != nil {
		return err
	}
	*n = *fresh
	return nil
}

func (m *mirror) restoreFolder(path string, n *node, hasSameEntries bool) error {
	if !hasSameEntries {
		m.changed = true
		if err := removeStrangers(path, n); err != nil {
			return err
		}
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for _, child := range n.Children {
		if err := m.restore(fd, path, child); err != nil {
			return err
		}
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || n.matches(&stat) {
		return err
	}
	return m.restoreMode(fd, path, n)
}

func (m *mirror) restoreMode(fd int, path string, n *node) error {
	original, err := os.Lstat(m.original(path))
	if err != nil {
		return err
	}
	if err := unix.Fchmod(fd, uint32(original.Mode().Perm())); err != nil {
		return err
	}
	// Cargo watches the times of folders too.
	if err := setTime(path, original.ModTime()); err != nil {
		return err
	}
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	n.note(&stat)
	return err
}

func removeStrangers(path string, n *node) error {
	if err := os.Chmod(path, 0o700); err != nil {
		return err
	}
	names, err := namesIn(path)
	if err != nil {
		return err
	}
	known := make(map[string]bool, len(n.Children))
	for _, child := range n.Children {
		known[child.Name] = true
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return known[name] }) {
		if err := durable.RemoveAll(path + "/" + name); err != nil {
			return err
		}
	}
	return nil
}

// expect adds the folders down to a path to the description, and makes the last of them differ from whatever is there.
func (n *node) expect(parts []string) {
	i := slices.IndexFunc(n.Children, func(child *node) bool { return child.Name == parts[0] })
	if i < 0 {
		i, n.Children = len(n.Children), append(n.Children, &node{Name: parts[0]})
	}
	if len(parts) == 1 {
		n.Children[i] = &node{Name: parts[0]}
		return
	}
	n.Children[i].expect(parts[1:])
}
