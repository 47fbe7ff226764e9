package runner

import (
	"cmp"
	"context"
	"path"
	"strconv"

	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// audit is the runner's last look before a PASS: the contract's evidence, the checks on the final tip, allowed_paths and every stored file.
// It has copies of what it needs, as it runs beside the engine.
type audit struct {
	site     *attempt.Site
	event    engine.Event
	stale    []staleChecks
	snapshot *engine.Snapshot
	files    []receipt.File
}

// staleChecks is those of an accepted attempt, which ran on an earlier tip.
type staleChecks struct {
	spec attempt.Spec
	attempt.Recheck
	// logs is the folder for their logs, from the run's.
	logs string
}

func (s *session) startAudit() {
	run := s.folder.Run
	length := s.folder.Length()
	a := &audit{
		site:     s.site,
		event:    engine.Event{Type: engine.RunAudited, Alert: guard.ContractEvidence(run)},
		stale:    s.staleChecks(length),
		snapshot: run.Snapshot,
		files:    receipt.Files(run),
	}
	ctx, cancel := context.WithCancel(s.working)
	s.stopAudit = cancel
	go func() {
		defer cancel()
		err := a.run(ctx)
		calledOff := ctx.Err() != nil
		s.calls <- func() error {
			s.stopAudit = nil
			if calledOff || s.folder.Length() != length {
				return nil
			}
			if err != nil {
				return err
			}
			return s.apply(a.event)
		}
	}()
}

// run leaves the first thing that is wrong in the event's alert.
func (a *audit) run(ctx context.Context) (err error) {
	for _, stale := range a.stale {
		if a.event.Alert != nil {
			return nil
		}
		if err := a.recheck(ctx, stale); err != nil {
			return err
		}
	}
	if a.event.Alert == nil {
		a.event.Alert, err = checkout{a.site}.breach(ctx, a.snapshot)
	}
	if a.event.Alert == nil {
		a.event.Alert = receipt.ChangedFile(a.site.Dir, a.files)
	}
	return err
}

func (a *audit) recheck(ctx context.Context, stale staleChecks) error {
	made := attempt.New(a.site, stale.spec, attempt.Loop{})
	defer made.Close()
	made.KeepLogsIn(stale.logs)
	result, err := made.Recheck(ctx, stale.Recheck)
	a.event.Checks = append(a.event.Checks, result.Checks...)
	a.event.Supporting = append(a.event.Supporting, result.Supporting...)
	if result.Refused {
		a.event.Alert = &engine.Alert{
			Code:    result.Code,
			Node:    stale.spec.Node.ID,
			Message: "on the final tip, " + result.Summary,
		}
	}
	return err
}

func (s *session) staleChecks(length int) (all []staleChecks) {
	run := s.folder.Run
	for _, a := range run.History {
		n := a.Task.Node
		graded := cmp.Or(a.Commit(), a.Tip)
		if s.site.Repo == nil || a != a.Task.Accepted || !n.Mutates || len(n.Checks) == 0 || graded == run.Tip {
			continue
		}
		all = append(all, staleChecks{
			spec: s.specs.of(a),
			Recheck: attempt.Recheck{
				Accepted: graded,
				Tip:      run.Tip,
				Output:   a.Result.Output,
				Approved: approvedSince(run, graded),
			},
			logs: path.Join(store.AuditDir, strconv.Itoa(length), strconv.Itoa(len(all)+1)),
		})
	}
	return all
}

// approvedSince returns a function that reports whether a change after commit was accepted as altering what a test expects.
func approvedSince(run *engine.Run, commit string) func(id string) bool {
	byCommit := map[string]*engine.Attempt{}
	for _, a := range run.History {
		if a.Commit() != "" {
			byCommit[a.Commit()] = a
		}
	}
	named := map[string]bool{}
	someUnnamed := false
	for a := byCommit[run.Tip]; a != nil && a.Commit() != commit; a = byCommit[a.Result.Change.Before] {
		for _, check := range a.Result.Checks {
			if check.Tests == nil {
				continue
			}
			someUnnamed = someUnnamed || check.Tests.Counts[engine.Changed] > len(check.Tests.Changed)
			for _, id := range check.Tests.Changed {
				named[id] = true
			}
		}
	}
	return func(id string) bool { return someUnnamed || named[grade.Listed(id)] }
}
