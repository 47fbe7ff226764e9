// Package scratch is a run's temporary folders, which last for as long as one process runs it.
package scratch

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/base/problem"
)

const (
	// ownerName is the link, in a run's temporary folder, to the run.
	ownerName = "run"
	// mostSpares is how many unused folders are kept for later attempts.
	mostSpares = 8
)

// Space is the temporary folder of one run. It is safe for concurrent use.
type Space struct {
	dir, key string
	serial   atomic.Int64
	spares   chan string
}

// New returns the space that has a key in a home. It makes no folder.
func New(h home.Home, key string) *Space {
	return &Space{dir: h.Path("tmp", key), key: key, spares: make(chan string, mostSpares)}
}

// Tag tells the run's processes from those of every other run.
func (s *Space) Tag() string { return s.key + "/" }

// Path is a place in the space.
func (s *Space) Path(parts ...string) string { return filepath.Join(s.dir, filepath.Join(parts...)) }

// FreshPath is a place that has never been used.
func (s *Space) FreshPath() string { return s.Path(strconv.FormatInt(s.serial.Add(1), 10)) }

// Make makes the folder, and lets whoever finds it tell whose it is.
func (s *Space) Make(runDir string) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	_ = os.Remove(s.Path(ownerName))
	return os.Symlink(runDir, s.Path(ownerName))
}

// Owner returns the folder of the run whose space it is, or "".
func (s *Space) Owner() string {
	dir, _ := os.Readlink(s.Path(ownerName))
	return dir
}

// Take returns an empty folder. Making and removing one is a tenth of a plain command's cost, so unused ones are kept.
func (s *Space) Take() (string, error) {
	select {
	case dir := <-s.spares:
		return dir, nil
	default:
		dir := s.FreshPath()
		return dir, os.Mkdir(dir, 0o700)
	}
}

// GiveBack removes a folder from Take or, if it is unused, keeps it under a name that no earlier command knows.
func (s *Space) GiveBack(dir string) {
	spare := s.FreshPath()
	if syscall.Rename(dir, spare) != nil {
		_ = durable.RemoveAll(dir) // What stays goes with the space.
		return
	}
	if isUnused(spare) {
		select {
		case s.spares <- spare:
			return
		default:
		}
	}
	_ = durable.RemoveAll(spare)
}

func isUnused(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.Mode() == os.ModeDir|0o700 && durable.IsEmptyFolder(dir)
}

// ShortRoot is this user's folder for the temporary files of commands that have no /tmp of their own.
func ShortRoot() string { return fmt.Sprint("/tmp/tau-", os.Geteuid()) }

func (s *Space) shortPrefix() string { return filepath.Join(ShortRoot(), fmt.Sprintf("%.6s", s.key)) }

// NewShort makes a folder whose path is short enough to hold a socket.
func (s *Space) NewShort() (string, error) {
	if err := os.MkdirAll(ShortRoot(), 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(ShortRoot())
	if err != nil {
		return "", err
	}
	isOurs := int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
	if !info.IsDir() || !isOurs || info.Mode().Perm() != 0o700 {
		return "", problem.New(problem.Broken, "temp_unusable", "remove it", "%s is not a private folder of yours", ShortRoot())
	}
	dir := s.shortPrefix() + strconv.FormatInt(s.serial.Add(1), 36)
	return dir, os.Mkdir(dir, 0o700)
}

// Remove removes all of the space.
func (s *Space) Remove() error {
	short, _ := filepath.Glob(s.shortPrefix() + "*")
	for _, dir := range short {
		_ = durable.RemoveAll(dir) // The system clears /tmp too.
	}
	return durable.RemoveAll(s.dir)
}
