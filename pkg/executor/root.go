package executor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Root opens the order's work folder for file tools. No path leads out of it, by ".." or by symbolic link.
func Root(order Order) (*os.Root, error) { return os.OpenRoot(order.Paths.Work) }

// OpenRegular opens a file that a node wrote. It refuses a FIFO or a device rather than wait on it.
func OpenRegular(root *os.Root, name string) (*os.File, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", name), f.Close())
	}
	return f, nil
}

// ReadWithin reads a file of at most limit bytes that a node wrote under dir.
func ReadWithin(dir, name string, limit int64) ([]byte, error) {
	if _, err := os.Lstat(filepath.Join(dir, name)); errors.Is(err, os.ErrNotExist) {
		return nil, err // Most are optional, and this is the cheap way to find out.
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	f, err := OpenRegular(root, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than %d MiB", limit>>20)
	}
	return data, err
}

// WriteArtifact adds a file to the attempt's evidence. A command may have left a link in its place, which this does not follow.
func WriteArtifact(order Order, name string, data []byte) error {
	root, err := os.OpenRoot(order.Paths.Artifacts)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.RemoveAll(name); err != nil {
		return err
	}
	return root.WriteFile(name, data, 0o600)
}
