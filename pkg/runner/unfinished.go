package runner

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// unfinished finds what earlier attempts have left for an attempt to go on from, or returns nil.
func unfinished(runDir string, a *engine.Attempt) *executor.Unfinished {
	n := a.Task.Node
	if !n.Traits.Continues {
		return nil
	}
	var left executor.Unfinished
	for earlier := a.Previous; earlier != nil && earlier != a.Task.Accepted; earlier = earlier.Previous {
		// What a reader has made of another commit is of no use.
		if !n.Mutates && earlier.Tip != a.Tip {
			break
		}
		artifacts := filepath.Join(runDir, earlier.Dir(), attempt.ArtifactsDir)
		if entries, _ := os.ReadDir(artifacts); len(entries) > 0 {
			left.Artifacts = cmp.Or(left.Artifacts, artifacts)
		}
		result := earlier.Result
		patch := filepath.Join(runDir, earlier.Dir(), attempt.PatchName)
		if _, err := os.Stat(patch); err == nil && n.Mutates {
			left.Patch = patch
			left.Restored = result == nil || result.Change == nil || !result.Change.Forbidden
			break
		}
		// One that was stopped may not have got as far as its files, so the search goes on behind it.
		if result != nil && !result.Unclaimed {
			break
		}
	}
	if left == (executor.Unfinished{}) {
		return nil
	}
	return &left
}
