package workspace

import (
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/durable"
)

// node is a file or a folder as it was when it last matched its original. No program can set a ctime, so an unchanged one means an unchanged file.
type node struct {
	Name     string
	Inode    uint64
	Changed  int64
	IsFolder bool
	Children []*node
	// Packed is the original in the snapshot's archive. It is nil for a copy of a file that a build or the home has.
	Packed *packed
	// vouchedBy is the watch that has seen nothing happen to the file since it last matched.
	vouchedBy *watch
}

func (n *node) note(stat *unix.Stat_t) {
	n.Inode = stat.Ino
	n.Changed = stat.Ctim.Nano()
	n.IsFolder = isFolder(stat)
}

// doubt makes the node match no file.
func (n *node) doubt() { n.Changed = 0 }

func isFolder(stat *unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }

// matches is never true where the file system counts whole seconds, within which a change could hide.
func (n *node) matches(stat *unix.Stat_t) bool {
	return n.Inode == stat.Ino && n.Changed == stat.Ctim.Nano() && stat.Ctim.Nsec != 0
}

func (n *node) count() int {
	count := 1
	for _, child := range n.Children {
		count += child.count()
	}
	return count
}

// mirror is a copy that can be put back to its original.
type mirror struct {
	archive *archive
	// original returns the file that a path of the copy was made from, if that is not in the archive.
	original func(path string) string
	// owner is the one that new files get.
	owner owner
	// copied is told of each file that has been put back.
	copied func(path string, stat *unix.Stat_t)
	// watch, if set, spares the look at files that nothing has touched.
	watch *watch
	// restored counts the files and folders that have been put back.
	restored atomic.Int64
	// helpers may be nil, and then one goroutine does it all.
	helpers helpers
}

// restore puts back what n describes. It is the entry of that name in the folder dir, which is open as parent.
func (m *mirror) restore(parent int, dir string, n *node) error {
	// The watch comes first, so that nothing can happen between the look and it.
	if !n.IsFolder {
		m.watch.add(parent, n)
	}
	var stat unix.Stat_t
	err := unix.Fstatat(parent, n.Name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	switch {
	case err == nil && n.IsFolder && isFolder(&stat):
		return m.restoreFolder(dir+"/"+n.Name, n, n.matches(&stat))
	case err == nil && n.matches(&stat):
		return nil
	}
	path := dir + "/" + n.Name
	if err := durable.RemoveAll(path); err != nil {
		return err
	}
	return m.make(place{parent, n.Name, path}, n)
}

func (m *mirror) restoreFolder(path string, n *node, hasSameEntries bool) error {
	if !hasSameEntries {
		m.restored.Add(1)
		if err := removeStrangers(path, n); err != nil {
			return err
		}
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	isWorthAHelper := func(i int) bool { return n.Children[i].IsFolder }
	err = m.helpers.each(len(n.Children), isWorthAHelper, func(i int) error {
		if hasSameEntries && m.watch.vouchesFor(n.Children[i]) {
			return nil
		}
		return m.restore(fd, path, n.Children[i])
	})
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || n.matches(&stat) {
		return err
	}
	if err := unmark(fd, path, ownerOf(&stat), m.owner); err != nil {
		return err
	}
	return m.restoreMode(fd, path, n)
}

func (m *mirror) restoreMode(fd int, path string, n *node) error {
	original := n.Packed
	if original == nil {
		stat, err := placeOf(m.original(path)).stat()
		if err != nil {
			return err
		}
		original = &packed{Mode: modeOf(&stat), Modified: stat.Mtim.Nano()}
	}
	if err := unix.Fchmod(fd, original.permissions()); err != nil {
		return err
	}
	// Cargo watches the times of folders too.
	stat, err := placeOf(path).setTime(unix.NsecToTimespec(original.Modified))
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
		i = len(n.Children)
		n.Children = append(n.Children, &node{Name: parts[0]})
	}
	if len(parts) == 1 {
		n.Children[i] = &node{Name: parts[0]}
		return
	}
	n.Children[i].expect(parts[1:])
}
