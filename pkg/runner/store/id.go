package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/contract"
)

const stampFormat = "20060102T150405Z"

var notInID = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// idPrefix is a dag_id in a form that suits a folder and a branch.
func idPrefix(c *contract.Contract) string {
	plain := notInID.ReplaceAllString(c.ID, "-")
	slug := strings.Trim(fmt.Sprintf("%.64s", plain), "-")
	return cmp.Or(slug, "run") + "-"
}

func newID(c *contract.Contract) string {
	var random [2]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return fmt.Sprintf("%s%s-%x", idPrefix(c), time.Now().UTC().Format(stampFormat), random)
}

// Reserve returns the folder that a new run of the contract will have.
func (s Store) Reserve(c *contract.Contract) (string, error) {
	if c.Generic() {
		return c.Bound.RunDir, nil
	}
	runs, err := s.Home.Make("runs")
	if err != nil {
		return "", err
	}
	for {
		dir := filepath.Join(runs, newID(c))
		err := os.Mkdir(dir, 0o700)
		if err == nil {
			return dir, durable.Sync(runs)
		}
		if !errors.Is(err, os.ErrExist) {
			return "", err
		}
	}
}

// NewID returns the id of a run of the contract that is about to start in the folder.
func (f *Folder) NewID(c *contract.Contract) string {
	isReserved := filepath.Dir(f.Dir) == f.store.Home.Path("runs") && !exists(filepath.Join(f.Dir, PreviousDir))
	switch {
	case c.Generic():
		return c.ID
	case isReserved:
		return filepath.Base(f.Dir)
	}
	return newID(c)
}

// link makes a run that is kept elsewhere show up in runs/.
func (s Store) link(id, dir string) error {
	runs, err := s.Home.Make("runs")
	if err != nil || filepath.Dir(dir) == runs {
		return err
	}
	name := id
	for number := 2; ; number++ {
		link := filepath.Join(runs, name)
		if _, err := os.Stat(link); errors.Is(err, os.ErrNotExist) {
			_ = os.Remove(link) // Its run has been deleted.
		}
		err := os.Symlink(dir, link)
		if target, _ := os.Readlink(link); target == dir {
			return nil
		}
		if !errors.Is(err, os.ErrExist) {
			return err
		}
		name = fmt.Sprintf("%s-%d", id, number)
	}
}
