package review

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// What people decide after a run has passed is no part of its proof, so it is kept beside the journal.
const (
	marksDir     = "review"
	droppedName  = "dropped.json"
	landedName   = "landed.json"
	revisionsDir = "revisions"
)

type mark struct {
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Onto is one more branch in which to look for the change.
	Onto   string `json:"onto,omitempty"`
	RunDir string `json:"run_dir,omitempty"`
}

func readMark(dir, name string) *mark {
	var m mark
	text, err := os.ReadFile(filepath.Join(dir, marksDir, name))
	if err != nil || json.Unmarshal(text, &m) != nil {
		return nil
	}
	return &m
}

// Drop records that a person does not want the change of the run in dir.
func Drop(dir, by, reason string) error {
	name := droppedName
	// A run may be dropped before it has started.
	if run, _, err := store.Read(dir); err == nil {
		name = dropMarkOf(run)
	}
	return durable.PutJSON(filepath.Join(dir, marksDir, name), mark{By: by, Reason: reason})
}

// Undrop takes a Drop back.
func Undrop(run *receipt.Receipt) error {
	return os.Remove(filepath.Join(run.RunDir, marksDir, dropMarkOf(run)))
}

// dropMarkOf gives each failure a mark of its own, so that what a repair makes of the run is not dropped unseen.
func dropMarkOf(run *receipt.Receipt) string {
	if run.Status != engine.Blocked {
		return droppedName
	}
	return fmt.Sprintf("dropped-failure-%.12s.json", digest.Of([]byte(run.Signature)))
}

// dropped returns nil if there is no mark.
func (m *mark) dropped() *Standing {
	if m == nil {
		return nil
	}
	return &Standing{State: Dropped, Note: strings.TrimSuffix("by "+m.By+": "+m.Reason, ": ")}
}

// NoteBranch records that the run in dir is being landed on another branch than it started from.
func NoteBranch(dir, onto string) error {
	return durable.PutJSON(filepath.Join(dir, marksDir, landedName), mark{Onto: onto})
}

// NoteRevision records that a revision of the run in dir is about to start. It counts once it has passed.
func NoteRevision(dir, revisionDir string) error {
	return durable.PutJSON(filepath.Join(dir, marksDir, revisionsDir, filepath.Base(revisionDir)+".json"), mark{RunDir: revisionDir})
}

// Replacement returns the last revision in the line that has taken the place of the run in dir, or nil.
func Replacement(dir string) *receipt.Receipt {
	entries, _ := os.ReadDir(filepath.Join(dir, marksDir, revisionsDir)) // Most runs have none.
	for _, entry := range slices.Backward(entries) {
		m := readMark(dir, filepath.Join(revisionsDir, entry.Name()))
		if m == nil {
			continue
		}
		if revision, err := receipt.Read(m.RunDir); err == nil && revision.OK && revision.Branch != "" {
			return cmp.Or(Replacement(m.RunDir), revision)
		}
	}
	return nil
}
