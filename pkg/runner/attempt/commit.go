package attempt

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/githubapi"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// commit puts the entries that may stay on the run's tip.
func (c *change) commit(ctx context.Context, result *engine.Result, kept []git.Entry) (err error) {
	described := result.Change
	described.Before = c.onto
	tree := c.found.Tree
	if len(described.Restored) > 0 || c.onto != c.Tip {
		variant, err := c.site.Repo.Apply(ctx, c.onto, kept)
		if err != nil {
			return err
		}
		tree = variant.Tree
		described.Diffstat, err = c.diffstat(ctx, c.onto, tree)
		if err != nil {
			return err
		}
	}
	c.graded, described.Unsigned, err = c.writeCommit(ctx, tree)
	if err != nil {
		return err
	}
	described.Commit = c.graded
	described.Paths = firstPaths(c.workspaces.Paths(kept))
	total := described.Diffstat
	if c.onto != c.site.Origin {
		total, err = c.diffstat(ctx, c.site.Origin, c.graded)
	}
	result.Total = &total
	return err
}

// writeCommit signs if the user does. If signing fails the work is kept all the same, and unsigned says why.
func (c *change) writeCommit(ctx context.Context, tree string) (commit, unsigned string, err error) {
	said := commitMessage(c.workspace.OwnMessages(ctx), c.site.Contract)
	message := fmt.Sprintf("%s\n\nTau-Run: %s\nTau-Node: %s\nTau-Attempt: %d\n", c.mask(said), c.Order.RunID, c.Name, c.Order.Attempt)
	if c.site.target.Git.Signs {
		commit, err = c.site.Repo.SignedCommit(ctx, tree, c.onto, message)
		if err == nil {
			return commit, "", nil
		}
		unsigned = "signing did not end in time"
		if git.Refused(err) {
			unsigned = c.mask(fmt.Sprintf("%.200s", strings.Join(strings.Fields(err.Error()), " ")))
		}
	}
	commit, err = c.site.Repo.Commit(ctx, tree, c.onto, message)
	return commit, unsigned, err
}

// commitMessage is what the node said in its own commits, or else the goal.
func commitMessage(own []string, c *contract.Contract) string {
	const subjectRunes, mostBytes = 72, 32 << 10
	for i, message := range own {
		own[i] = githubapi.InertCommitMessage(strings.TrimSpace(message))
	}
	if said := strings.TrimSpace(strings.Join(own, "\n\n")); said != "" {
		return logs.Clip(strings.ToValidUTF8(said, "\uFFFD"), mostBytes)
	}
	goal := cmp.Or(strings.TrimSpace(c.Goal.Summary), c.ID)
	subject, rest, _ := strings.Cut(goal, "\n")
	if runes := []rune(subject); len(runes) > subjectRunes {
		return strings.TrimSpace(string(runes[:subjectRunes-3])) + "...\n\n" + goal
	}
	return strings.TrimSpace(subject + "\n\n" + strings.TrimSpace(rest))
}
