package runner

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// auditDir holds the logs of the checks on the final tip.
const auditDir = "final-checks"

// startAudit takes the runner's last look before a PASS: the contract's
// evidence, every stored file, allowed_paths, and the checks on the final tip.
func (s *session) startAudit() {
	ctx, cancel := context.WithCancel(s.working)
	s.stopAudit = cancel
	e := engine.Event{Type: engine.RunAudited, Alert: guard.ContractEvidence(s.run)}
	files, tip, length, stale := receipt.Files(s.run), s.run.Tip, s.journal.Head().Length, s.staleChecks()
	approved := make([]func(string) bool, len(stale))
	for i, j := range stale {
		approved[i] = s.expectationsChangedSince(j.graded)
	}
	go func() {
		defer cancel()
		var err error
		for i := 0; i < len(stale) && e.Alert == nil && err == nil; i++ {
			var ran *engine.Result
			ran, e.Alert, err = stale[i].recheck(ctx, tip, approved[i], path.Join(auditDir, strconv.Itoa(length), strconv.Itoa(i+1)))
			e.Checks = append(e.Checks, ran.Checks...)
			e.Supporting = append(e.Supporting, ran.Supporting...)
		}
		if e.Alert == nil && err == nil {
			e.Alert, err = s.breach(ctx)
		}
		if e.Alert == nil {
			e.Alert = receipt.ChangedFile(s.dir, files)
		}
		calledOff := ctx.Err() != nil
		s.inbox <- func() error {
			if s.stopAudit = nil; calledOff || s.journal.Head().Length != length {
				return nil
			} else if err != nil {
				return err
			}
			return s.apply(e)
		}
	}()
}

// staleChecks returns a job for each accepted attempt of a mutating node whose checks ran on an earlier tip.
func (s *session) staleChecks() (jobs []*job) {
	for _, a := range s.run.History {
		n := a.Task.Node
		if s.repo == nil || a != a.Task.Accepted || !n.Mutates || len(n.Checks) == 0 {
			continue
		}
		j := s.newJob(a)
		if j.graded = a.Commit(); j.graded == "" {
			j.graded = a.Tip
		}
		if j.graded != s.run.Tip {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// expectationsChangedSince returns a function that reports whether a change after commit was accepted as altering what a test expects.
func (s *session) expectationsChangedSince(commit string) func(id string) bool {
	byCommit := map[string]*engine.Attempt{}
	for _, a := range s.run.History {
		if a.Commit() != "" {
			byCommit[a.Commit()] = a
		}
	}
	named, unnamed := map[string]bool{}, false
	for a := byCommit[s.run.Tip]; a != nil && a.Commit() != commit; a = byCommit[a.Result.Change.Before] {
		for _, check := range a.Result.Checks {
			if check.Tests == nil {
				continue
			}
			unnamed = unnamed || check.Tests.Counts[engine.Changed] > len(check.Tests.Changed)
			for _, id := range check.Tests.Changed {
				named[id] = true
			}
		}
	}
	return func(id string) bool { return unnamed || named[grade.Listed(id)] }
}

func (j *job) recheck(ctx context.Context, tip string, approved func(string) bool, dir string) (*engine.Result, *engine.Alert, error) {
	err := j.enter(ctx, dir)
	defer j.leave()
	result := &engine.Result{Output: j.attempt.Result.Output}
	if err = errors.Join(err, os.MkdirAll(filepath.Join(j.dir, dir), 0o700)); err == nil {
		err = j.deps.lay(j)
	}
	for i := 0; i < len(j.node.Checks) && err == nil; i++ {
		err = j.holdsOn(j.node.Checks[i], tip, approved, result)
	}
	if err = errors.Join(guard.Apply(result, err), j.files.Sync()); err != nil || !result.Refused {
		return result, nil, err
	}
	return result, &engine.Alert{Code: result.Code, Node: j.node.ID, Message: j.mask.String("on the final tip, " + result.Summary)}, nil
}

// holdsOn grades the tip. If a later node has touched the check's pinned files, it first grades the tip with them put back.
func (j *job) holdsOn(check *contract.Check, tip string, approved func(string) bool, result *engine.Result) error {
	entries, err := j.repo.Diff(j.ctx, tip, j.graded)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e git.Entry) bool {
		name := j.repo.Relative(e.Path)
		return !check.Pinned.Covers(name) && (!check.NewTests.Match(name) || e.NewMode == git.Absent)
	})
	if len(entries) > 0 {
		restored, err := j.workspaces.Variant(j.ctx, tip, entries)
		if err != nil {
			return err
		}
		if err := j.grader(result).Final(j.ctx, check, grade.Change{Base: j.graded, Commit: restored}, approved, result); err != nil {
			return sayRestored(err, &engine.Change{Restored: j.workspaces.Paths(entries)})
		}
	}
	return j.grader(result).Final(j.ctx, check, grade.Change{Base: j.graded, Commit: tip}, approved, result)
}
