package runner

import (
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
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const stampFormat = "20060102T150405Z"

var notInID = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// idPrefix is a dag_id in a form that suits a folder and a branch.
func idPrefix(c *contract.Contract) string {
	slug := strings.Trim(fmt.Sprintf("%.64s", notInID.ReplaceAllString(c.ID, "-")), "-")
	if slug == "" {
		slug = "run"
	}
	return slug + "-"
}

func newID(c *contract.Contract) string {
	var random [2]byte
	_, _ = rand.Read(random[:])
	return fmt.Sprintf("%s%s-%x", idPrefix(c), time.Now().UTC().Format(stampFormat), random)
}

// Reserve returns the folder that a new run of the contract will have.
func (r *Runner) Reserve(c *contract.Contract) (string, error) {
	if c.Generic() {
		return c.Bound.RunDir, nil
	}
	runs, err := r.Home.Make("runs")
	for err == nil {
		dir := filepath.Join(runs, newID(c))
		if err = os.Mkdir(dir, 0o700); err == nil {
			return dir, durable.Sync(runs)
		} else if errors.Is(err, os.ErrExist) {
			err = nil
		}
	}
	return "", err
}

// list makes a run that is kept elsewhere show up in runs/.
func (f *folder) list(id, dir string) error {
	runs, err := f.home.Make("runs")
	if err != nil || filepath.Dir(dir) == runs {
		return err
	}
	for n, name := 2, id; ; n++ {
		link := filepath.Join(runs, name)
		if _, err := os.Stat(link); errors.Is(err, os.ErrNotExist) {
			_ = os.Remove(link) // its run has been deleted
		}
		err := os.Symlink(dir, link)
		if target, _ := os.Readlink(link); target == dir || !errors.Is(err, os.ErrExist) {
			if target == dir {
				return nil
			}
			return err
		}
		name = fmt.Sprintf("%s-%d", id, n)
	}
}

// retire moves the run that is in the folder to previous/, to make room for a new one.
func (f *folder) retire() error {
	previous := filepath.Join(f.dir, "previous")
	if err := os.MkdirAll(previous, 0o700); err != nil {
		return err
	}
	aside, err := os.MkdirTemp(previous, time.Now().UTC().Format(stampFormat)+"-")
	if err != nil {
		return err
	}
	names := []string{receipt.Name, receipt.InitialChartName, receipt.FinalChartName, receipt.CorrectionsDir, auditDir, DoorbellName}
	run, _, _ := journal.Replay(f.dir, nil)
	if run != nil {
		names = append(names, receipt.AdmittedName(run.Contract))
		names = append(names, receipt.Exported(run)...)
		for _, a := range run.History {
			names = append(names, a.Dir())
		}
	}
	// The journal goes last, so that a crash on the way leaves the move to be made again.
	for _, name := range append(names, journal.Name) {
		if _, err := os.Lstat(filepath.Join(f.dir, name)); err != nil {
			continue
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(aside, name)), 0o700),
			os.Rename(filepath.Join(f.dir, name), filepath.Join(aside, name))); err != nil {
			return err
		}
	}
	if f.journal != nil {
		_ = f.journal.Close()
	}
	f.run, f.journal = nil, nil
	return f.relist(run, aside)
}

func (f *folder) relist(run *engine.Run, aside string) error {
	if run == nil || run.Contract.Generic() {
		return nil // its name goes to the new run
	}
	if target, _ := os.Readlink(f.home.Path("runs", run.ID)); target == f.dir {
		_ = os.Remove(f.home.Path("runs", run.ID))
	}
	return f.list(run.ID, aside)
}
