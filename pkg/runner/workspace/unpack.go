package workspace

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// make creates what n describes, in a place that is free, and notes how it then looks.
func (m *mirror) make(to place, n *node) (err error) {
	if n.Packed == nil {
		return m.copyOriginal(to.path, n)
	}
	switch n.Packed.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		err = m.unpackFolder(to, n)
	case unix.S_IFLNK:
		err = m.unpackLink(to, n.Packed)
	default:
		err = m.unpackFile(to, n.Packed)
	}
	if err != nil {
		return err
	}
	stat, err := to.finish(n.Packed.Mode, unix.NsecToTimespec(n.Packed.Modified))
	if err != nil {
		return err
	}
	n.note(&stat)
	n.vouchedBy = nil
	// No command is running, so nothing can happen between the look and the watch.
	if !n.IsFolder {
		m.watch.add(to.folder, n)
	}
	m.copied(to.path, &stat)
	m.restored.Add(1)
	return nil
}

func (m *mirror) copyOriginal(path string, n *node) error {
	fresh, err := copyNoted(m.original(path), path, m.copied)
	if err == nil && fresh == nil {
		err = fs.ErrNotExist
	}
	if err != nil {
		return err
	}
	*n = *fresh
	m.restored.Add(int64(n.count()))
	return nil
}

func (m *mirror) unpackFolder(to place, n *node) error {
	return to.makeFolder(n.Packed.permissions(), func(folder *os.File) error {
		isWorthAHelper := func(i int) bool { return n.Children[i].IsFolder }
		return m.helpers.each(len(n.Children), isWorthAHelper, func(i int) error {
			return m.make(inFolder(folder, n.Children[i].Name), n.Children[i])
		})
	})
}

func (m *mirror) unpackFile(to place, from *packed) error {
	if from.isLarge() {
		return copyFile(m.archive.large(from), to, from.permissions(), from.Size)
	}
	content, err := m.archive.readSmall(from)
	if err != nil {
		return err
	}
	return to.write(content, from.permissions())
}

func (m *mirror) unpackLink(to place, from *packed) error {
	target, err := m.archive.readSmall(from)
	if err != nil {
		return err
	}
	return os.Symlink(string(target), to.path)
}
