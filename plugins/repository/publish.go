package repository

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/rounds"
)

const ledgerName = "publication-ledger.json"

type ledger struct {
	Schema string            `json:"schema"`
	RunID  string            `json:"run_id"`
	Files  map[string]string `json:"files"`
}

func (s *step) destination() string {
	path := filepath.Clean(rounds.Anchor(s.order, s.Path))
	real, _ := filepath.EvalSymlinks(path)
	return cmp.Or(real, path)
}

// published returns this run's ledger, or nil if it has published nothing.
func (s *step) published() *ledger {
	var l ledger
	text, _ := os.ReadFile(filepath.Join(s.destination(), ledgerName))
	if json.Unmarshal(text, &l) != nil || l.RunID != s.order.RunID {
		return nil
	}
	return &l
}

func (s *step) checkVacant() error {
	if entries, err := os.ReadDir(s.destination()); s.published() == nil && (len(entries) > 0 || err != nil && !errors.Is(err, os.ErrNotExist)) {
		return executor.Errorf(
			"publish_path_taken",
			"%s holds something else, and nothing is overwritten: move it, or give another --publish-path",
			s.destination(),
		)
	}
	return nil
}

// publish makes the files of the nodes before it appear in one rename, so that a second attempt finds all of them or none.
func (s *step) publish() (executor.Result, error) {
	to := s.destination()
	l := ledger{"tau.publication_ledger.v1", s.order.RunID, map[string]string{}}
	paths := map[string]string{}
	for _, before := range s.order.Predecessors {
		for _, file := range before.Evidence {
			l.Files[filepath.Base(file.Path)] = file.SHA256
			paths[filepath.Base(file.Path)] = file.Path
		}
	}
	if earlier := s.published(); earlier != nil && !maps.Equal(earlier.Files, l.Files) {
		return executor.Result{}, executor.Errorf("publish_path_taken", "this run has published other reports to %s already", to)
	} else if earlier != nil {
		return passed(map[string]any{"path": to}, "%s has it already", to)
	}
	staging := filepath.Join(filepath.Dir(to), "."+filepath.Base(to)+"."+s.order.RunID)
	defer os.RemoveAll(staging)
	if err := s.checkVacant(); err != nil {
		return executor.Result{}, err
	}
	if err := os.RemoveAll(staging); err != nil {
		return executor.Result{}, err
	}
	if err := os.MkdirAll(staging, 0o755); err != nil {
		return executor.Result{}, err
	}
	err := durable.WriteJSON(filepath.Join(staging, ledgerName), l)
	for name, path := range paths {
		text, unread := os.ReadFile(path)
		err = errors.Join(err, unread, durable.WriteFile(filepath.Join(staging, name), text))
	}
	if err != nil {
		return executor.Result{}, err
	}
	// Unlike os.Rename, this replaces an empty folder.
	if err := syscall.Rename(staging, to); err != nil {
		return executor.Result{}, err
	}
	if err := durable.Sync(filepath.Dir(to)); err != nil {
		return executor.Result{}, err
	}
	return passed(map[string]any{"path": to}, "published to %s", to)
}

// finalize reads the publication back.
func (s *step) finalize() (executor.Result, error) {
	l := s.published()
	if l == nil || len(l.Files) == 0 {
		return executor.Result{}, executor.Errorf("publication_changed", "%s has no ledger of this run", s.destination())
	}
	for name, want := range l.Files {
		if got, _ := digest.OfFile(filepath.Join(s.destination(), name)); !got.Is(want) {
			return executor.Result{}, executor.Errorf("publication_changed", "%s is not as it was published", name)
		}
	}
	text, _ := json.MarshalIndent(l, "", "  ")
	result, _ := passed(map[string]any{"path": s.destination()}, "read back %d files", len(l.Files))
	return result, executor.WriteArtifact(s.order, ledgerName, text)
}
