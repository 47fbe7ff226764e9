package landing

import (
	"context"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/project"
	"github.com/tau-run/tau-run/internal/landing/grading"
	"github.com/tau-run/tau-run/internal/task"
	"github.com/tau-run/tau-run/pkg/contract"
)

type projectAt struct{ path, commit string }

// currentTerms returns a change's terms as the branch would now give them. Since the run, it may have got another set-up or test command.
// The branch is asked, and not the train, as no change may choose how it is graded.
func (t *train) currentTerms(ctx context.Context, c *change) (current []grading.Terms, err error) {
	if c.Target.Base == t.base {
		return c.terms, nil
	}
	for _, terms := range c.terms {
		// A task file that can no longer be read leaves the run's terms as they are. That of the branch must be mended.
		then, _ := t.waysOf(ctx, projectAt{terms.Path, c.Target.Base})
		now, err := t.waysOf(ctx, projectAt{terms.Path, t.base})
		if err != nil && then != nil {
			return nil, err
		}
		current = append(current, terms.Follow(then, now))
	}
	return current, nil
}

func (t *train) waysOf(ctx context.Context, at projectAt) (*grading.Ways, error) {
	if known, isKnown := t.ways[at]; isKnown {
		return known, nil
	}
	found, err := t.readWays(ctx, at)
	if err == nil {
		t.ways[at] = found
	}
	return found, err
}

// readWays returns nil for a project that does not say how it is tested.
func (t *train) readWays(ctx context.Context, at projectAt) (*grading.Ways, error) {
	repo, err := git.Open(ctx, at.path)
	if err != nil {
		return nil, err
	}
	files, err := project.InCommit(ctx, repo, at.commit)
	if err != nil {
		return nil, err
	}
	if source, isWritten := files(contract.TaskFile); isWritten {
		own := task.Contract{Path: filepath.Join(at.path, contract.TaskFile), Source: []byte(source)}
		c, work, err := own.Work(t.runner.ContractOptions())
		if err != nil {
			return nil, err
		}
		return &grading.Ways{Terms: *grading.TermsOf(c, work)}, nil
	}
	detected := project.Detect(files)
	if detected.Test == "" {
		return nil, nil
	}
	ways := &grading.Ways{Kind: detected.Kind}
	ways.Path = at.path
	ways.Setup = document.Script(detected.Setup)
	ways.Checks = []contract.Check{{Name: "tests", Run: document.Script(detected.Test)}}
	return ways, nil
}
