package opinion

import (
	"context"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/git"
)

// Cleaning is what clean found, and did.
type Cleaning struct {
	Repo      string    `json:"repo"`
	DryRun    bool      `json:"dry_run"`
	Branches  []Cleaned `json:"branches"`
	Artifacts []Cleaned `json:"artifacts"`
	// EmptyObjects is only listed: deleting objects is left to git.
	EmptyObjects []string `json:"empty_loose_objects"`
}

// Cleaned is one branch or file.
type Cleaned struct {
	Ref            string `json:"ref,omitempty"`
	Artifact       string `json:"artifact,omitempty"`
	Classification string `json:"classification,omitempty"`
	// Action is kept, reaped, would-reap, refused or failed.
	Action string `json:"action"`
	Reason string `json:"reason,omitempty"`
}

func (c *Cleaning) reap(item Cleaned, remove func() error) Cleaned {
	item.Action = "would-reap"
	if c.DryRun {
		return item
	}
	if err := remove(); err != nil {
		item.Action = "failed"
		item.Reason = err.Error()
	} else {
		item.Action = "reaped"
	}
	return item
}

// Clean removes the colleague/* branches that git cannot read, and the empty records, that a crash can leave.
func Clean(ctx context.Context, repo *git.Repo, records Records, dryRun bool) (*Cleaning, error) {
	c := &Cleaning{
		Repo:         repo.Top,
		DryRun:       dryRun,
		Branches:     []Cleaned{},
		Artifacts:    []Cleaned{},
		EmptyObjects: repo.EmptyObjects(),
	}
	branches, err := repo.Branches(ctx, executorName)
	if err != nil {
		return nil, err
	}
	for _, b := range branches {
		item := Cleaned{Ref: b.Ref, Classification: "corrupt"}
		switch {
		case !b.Corrupt:
			item.Classification = "live"
			item.Action = "kept"
		case b.CheckedOut:
			item.Action = "refused"
			item.Reason = "it is checked out: run git symbolic-ref HEAD refs/heads/YOUR-BRANCH there first"
		default:
			item = c.reap(item, func() error { return repo.DeleteCorrupt(ctx, b) })
		}
		c.Branches = append(c.Branches, item)
	}
	entries, _ := os.ReadDir(string(records))
	_, lastErr := records.Find("last")
	for _, entry := range entries {
		name := entry.Name()
		info, err := entry.Info()
		ours := filepath.Ext(name) == ".json" || filepath.Ext(name) == ".jsonl"
		if err == nil && info.Mode().IsRegular() && (ours && info.Size() == 0 || name == lastName && lastErr != nil) {
			c.Artifacts = append(c.Artifacts, c.reap(Cleaned{Artifact: name}, func() error {
				return os.Remove(records.path(name))
			}))
		}
	}
	return c, nil
}
