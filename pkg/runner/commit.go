package runner

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// makeCommit signs if the user does. If signing fails the work is kept all the same, and unsigned says why.
func (j *job) makeCommit(tree, parent string) (commit, unsigned string, err error) {
	message := fmt.Sprintf("%s\n\nTau-Run: %s\nTau-Node: %s\nTau-Attempt: %d\n", j.mask.String(j.message()), j.order.RunID, j.name, j.attempt.Number)
	if j.target.Git.Signs {
		if commit, err = j.repo.SignedCommit(j.ctx, tree, parent, message); err == nil {
			return commit, "", nil
		}
		unsigned = "signing did not end in time"
		if git.Refused(err) {
			unsigned = j.mask.String(fmt.Sprintf("%.200s", strings.Join(strings.Fields(err.Error()), " ")))
		}
	}
	commit, err = j.repo.Commit(j.ctx, tree, parent, message)
	return commit, unsigned, err
}

// message is what the node said in its own commits, or else the goal.
func (j *job) message() string {
	const subjectRunes, mostBytes = 72, 32 << 10
	var said []string
	for _, message := range j.workspace.OwnMessages(j.ctx) {
		said = append(said, strings.TrimSpace(message))
	}
	if own := strings.TrimSpace(strings.Join(said, "\n\n")); own != "" {
		return logs.Clip(strings.ToValidUTF8(own, "\uFFFD"), mostBytes)
	}
	goal := cmp.Or(strings.TrimSpace(j.contract.Goal.Summary), j.contract.ID)
	subject, rest, _ := strings.Cut(goal, "\n")
	if runes := []rune(subject); len(runes) > subjectRunes {
		return strings.TrimSpace(string(runes[:subjectRunes-3])) + "...\n\n" + goal
	}
	return strings.TrimSpace(subject + "\n\n" + strings.TrimSpace(rest))
}

// keepCommit stores the objects of a commit that may be accepted. The quarantine does not outlive the runner.
func (j *job) keepCommit(change *engine.Change) error {
	var pack bytes.Buffer
	if err := j.repo.Pack(j.ctx, change.Commit, change.Before, &pack); err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(j.dir, j.attempt.Dir(), packName), pack.Bytes())
}
