package review

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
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
	return durable.PutJSON(filepath.Join(dir, marksDir, droppedName), mark{By: by, Reason: reason})
}

// Undrop takes a Drop back.
func Undrop(dir string) error { return os.Remove(filepath.Join(dir, marksDir, droppedName)) }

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
