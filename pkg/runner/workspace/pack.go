package workspace

import (
	"bufio"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// packer writes an archive.
type packer struct {
	*archive
	helpers helpers
	// seen is told of each file, by several goroutines.
	seen       func(path string, stat *unix.Stat_t)
	largeFiles atomic.Int64
	// isSetUp is set if more than git has written in the tree. usual is the owner that new files get.
	isSetUp bool
	usual   owner

	mu         sync.Mutex
	smallFiles *bufio.Writer
	smallBytes int64
}

// pack makes a snapshot's archive of a tree, and describes both. It leaves out sockets and devices.
// Whatever an unpacked tree would have otherwise is described as changed, so that a mirror puts it right.
func pack(tree string, snap *snapshot, seen func(path string, stat *unix.Stat_t)) (*node, error) {
	if err := os.Mkdir(filepath.Join(snap.dir, archiveName), 0o700); err != nil {
		return nil, err
	}
	folder, err := placeOf(snap.dir).stat()
	if err != nil {
		return nil, err
	}
	a, err := openArchive(snap.dir, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	const bufferBytes = 1 << 20
	p := &packer{
		archive:    a,
		helpers:    newHelpers(),
		seen:       seen,
		isSetUp:    snap.IsSetUp,
		usual:      ownerOf(&folder),
		smallFiles: bufio.NewWriterSize(a.small, bufferBytes),
	}
	root, err := p.pack(placeOf(tree))
	return root, errors.Join(err, p.smallFiles.Flush(), a.small.Close())
}

func (p *packer) pack(from place) (*node, error) {
	stat, err := from.stat()
	if err != nil {
		return nil, err
	}
	n := &node{Name: filepath.Base(from.name)}
	n.note(&stat)
	n.Packed = &packed{Mode: modeOf(&stat), Modified: stat.Mtim.Nano()}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		err = p.packFolder(from, n)
	case unix.S_IFREG:
		err = p.packFile(from, n.Packed, stat.Size)
	case unix.S_IFLNK:
		err = p.packLink(from, n.Packed)
	default:
		return nil, nil
	}
	if p.hasMoreThanIsPacked(from, &stat) {
		n.doubt()
	}
	p.seen(from.path, &stat)
	return n, err
}

func (p *packer) hasMoreThanIsPacked(file place, stat *unix.Stat_t) bool {
	// A write to a file with a second name would reach that too, which may be in a cache that the snapshot keeps.
	hasOtherName := !isFolder(stat) && stat.Nlink > 1
	hasSpecialMode := stat.Mode&(unix.S_ISUID|unix.S_ISGID|unix.S_ISVTX) != 0
	return hasOtherName || hasSpecialMode || ownerOf(stat) != p.usual || p.isSetUp && len(attributesOf(file.path)) > 0
}

func (p *packer) packFolder(from place, n *node) error {
	folder, entries, err := from.list()
	if err != nil {
		return err
	}
	defer folder.Close()
	children := make([]*node, len(entries))
	isWorthAHelper := func(i int) bool { return entries[i].IsDir() }
	err = p.helpers.each(len(entries), isWorthAHelper, func(i int) (err error) {
		children[i], err = p.pack(inFolder(folder, entries[i].Name()))
		return err
	})
	n.Children = slices.DeleteFunc(children, func(child *node) bool { return child == nil })
	if len(n.Children) < len(entries) {
		n.doubt()
	}
	return err
}

func (p *packer) packFile(from place, to *packed, size int64) error {
	to.Size = size
	if to.isLarge() {
		to.At = p.largeFiles.Add(1)
		return copyFile(from, p.large(to), 0o600, size)
	}
	content, err := from.read(size)
	if err != nil {
		return err
	}
	return p.addSmall(content, to)
}

func (p *packer) packLink(from place, to *packed) error {
	target, err := os.Readlink(from.path)
	if err != nil {
		return err
	}
	return p.addSmall([]byte(target), to)
}

func (p *packer) addSmall(content []byte, to *packed) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	to.At = p.smallBytes
	to.Size = int64(len(content))
	p.smallBytes += to.Size
	_, err := p.smallFiles.Write(content)
	return err
}
