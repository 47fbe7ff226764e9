package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

const stampFormat = "20060102T150405Z"

var notInID = lazy.Regexp(`[^A-Za-z0-9_-]+`)

func idPrefix(c *contract.Contract) string { return cmp.Or(Slug(c.ID), "run") + "-" }

// Slug is a name in a form that suits a folder and a branch. It may be "".
func Slug(name string) string {
	return strings.Trim(fmt.Sprintf("%.64s", notInID.ReplaceAllString(name, "-")), "-")
}

func newID(c *contract.Contract, row *engine.Row) string {
	var random [2]byte
	_, _ = rand.Read(random[:]) // It never fails.
	id := fmt.Sprintf("%s%s-%x", idPrefix(c), time.Now().UTC().Format(stampFormat), random)
	if row == nil || Slug(row.ID) == "" {
		return id
	}
	// The last part of an id is enough to name a run, so a row answers to its own name.
	return id + "-" + Slug(row.ID)
}

// Reserve returns the folder that a new run of the contract will have.
func (s Store) Reserve(c *contract.Contract, row *engine.Row) (string, error) {
	if c.Generic() {
		return c.Bound.RunDir, nil
	}
	runs, err := s.Home.Make("runs")
	if err != nil {
		return "", err
	}
	for {
		dir := filepath.Join(runs, newID(c, row))
		err := os.Mkdir(dir, 0o700)
		if err == nil {
			return dir, nil
		}
		if !errors.Is(err, os.ErrExist) {
			return "", err
		}
	}
}

// NewID returns the id of a run of the contract that is about to start in the folder.
func (f *Folder) NewID(c *contract.Contract, row *engine.Row) string {
	isReserved := filepath.Dir(f.Dir) == f.store.Home.Path("runs") && !durable.Exists(filepath.Join(f.Dir, PreviousDir))
	switch {
	case c.Generic():
		return c.ID
	case isReserved:
		return filepath.Base(f.Dir)
	}
	return newID(c, row)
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
