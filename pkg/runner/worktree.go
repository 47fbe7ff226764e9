package runner

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tau-run/tau-run/internal/git"
	"github.com/tau-run/tau-run/internal/logs"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// checkout makes a worktree of commit in the job's folder.
func (j *job) checkout(commit string, p place) (place, error) {
	dir := filepath.Join(j.root, strconv.FormatInt(j.serial.Add(1), 10))
	var err error
	if p.worktree, err = j.repo.Checkout(j.ctx, dir, commit); err != nil {
		return p, err
	}
	p.work, p.scratch = filepath.Join(p.worktree.Top, j.repo.Prefix), filepath.Join(dir, "tmp")
	return p, errors.Join(os.MkdirAll(p.work, 0o755), os.Mkdir(p.scratch, 0o700))
}

// setUp runs target.setup.
func (j *job) setUp(p place, log *logs.File) error {
	if j.contract.Target.Setup == "" {
		return nil
	}
	p.setup = true
	exit, err := j.shell(string(j.contract.Target.Setup), p, j.node.TimeoutSeconds, log)
	if err != nil || exit != nil && *exit == 0 {
		return err
	}
	refusal := guard.Refuse("setup_failed", "target.setup %s", ended(exit, log))
	refusal.Detail = logs.Last(log.Tail.String(), detailBytes)
	return refusal
}

func (j *job) makeWorktree() error {
	if j.repo == nil {
		return nil
	}
	p, err := j.checkout(j.attempt.Tip, place{cache: "agents", confined: j.confined})
	if err != nil {
		return err
	}
	log := &logs.File{Path: filepath.Join(j.dir, j.attempt.Dir(), SetupName)}
	// What the set-up leaves is not the node's change.
	if j.prepared = j.attempt.Tip; j.contract.Target.Setup != "" && j.remote == nil {
		if err := errors.Join(j.setUp(p, log), log.Close()); err != nil {
			return err
		}
		if j.prepared, err = p.worktree.Tree(j.ctx); git.Refused(err) {
			return guard.Refuse("setup_failed", "git cannot read what target.setup left: %v", err)
		}
	}
	j.worktree, j.order.Paths.Work, j.order.Worktree = p.worktree, p.work, &executor.Worktree{Base: j.origin, Tip: j.attempt.Tip, Branch: j.branch}
	return err
}
