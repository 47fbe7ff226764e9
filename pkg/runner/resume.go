package runner

import (
	"context"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

const mostCorrectionBytes = 1 << 20

// Resume is what comes with the wish to go on.
type Resume struct {
	// GoAhead is a person's word that interrupted attempts may start again.
	GoAhead    bool
	Apply      bool
	Correction *engine.Correction
	// BeforeGrading is as in Start.
	BeforeGrading func(context.Context)
}

// Resume continues the run in dir. On a finished run it only writes the receipt and charts again.
func (r *Runner) Resume(ctx context.Context, dir string, how Resume) (*receipt.Receipt, error) {
	f, err := r.Store.Open(dir, store.Patience)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := r.refuseOwnRun(f.Run); err != nil {
		return nil, err
	}
	s := r.newSession(f, f.Run.Contract)
	s.beforeGrading = how.BeforeGrading
	if how.Correction != nil {
		if err := checkCorrection(f, *how.Correction); err != nil {
			return nil, err
		}
		mask := s.site.Mask.String
		how.Correction = &engine.Correction{
			BlockerReport: mask(how.Correction.BlockerReport),
			SearchReceipt: mask(how.Correction.SearchReceipt),
		}
	}
	retriesPlugins := how.GoAhead && len(f.Run.LostToPlugins()) > 0
	if f.Run.Over() && how.Correction == nil && !retriesPlugins {
		return f.Seal()
	}
	if _, err := r.recover(f); err != nil {
		return nil, err
	}
	if err := r.machine.CanRun(f.Run.Contract); err != nil {
		return nil, err
	}
	if err := s.resume(ctx, how); err != nil {
		return nil, err
	}
	return s.drive(ctx)
}

// Seal writes the receipt of a run whose writer stopped it, and died before it had. It runs nothing.
func (r *Runner) Seal(dir string) (*receipt.Receipt, error) {
	f, err := r.Store.Open(dir, store.Patience)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if _, err := r.recover(f); err != nil {
		return nil, err
	}
	return f.Seal()
}

func (s *session) resume(ctx context.Context, how Resume) (err error) {
	if err := s.site.OpenRepo(ctx); err != nil {
		return err
	}
	run := s.folder.Run
	resumed := engine.Event{
		Type:       engine.RunResumed,
		GoAhead:    how.GoAhead,
		Apply:      how.Apply,
		Correction: how.Correction,
		Unconfined: s.runner.machine.SandboxIsOff(),
		Searches:   s.runner.searcher() != "",
	}
	// What the run's own nodes changed must be judged, and put right, before the work tree is taken as it is now.
	var breach *engine.Alert
	if !run.LeftClean {
		breach, err = checkout{s.site}.breach(ctx, run.Snapshot)
	}
	if err == nil && breach == nil {
		resumed.Snapshot, err = checkout{s.site}.snapshot(ctx)
	}
	if err != nil {
		return err
	}
	if err := s.folder.Note(resumed); err != nil || breach == nil {
		return err
	}
	breach.Message += ": put that back, then repair the node"
	return s.apply(engine.Event{Type: engine.RunHalted, Alert: breach})
}

// checkCorrection refuses a correction that the run is not owed, or that says nothing.
func checkCorrection(f *store.Folder, c engine.Correction) error {
	owes := func(code engine.Code) bool {
		return slices.ContainsFunc(f.Run.Owing(), func(t *engine.Task) bool { return t.Owed.Code == code })
	}
	refuse := func(format string, args ...any) error {
		return problem.New(problem.Invalid, "invalid_correction", receipt.Command(f.Run, f.Dir, "status"), format, args...)
	}
	if !owes(engine.SearchRequired) && !owes(engine.TestChurn) {
		return refuse("no node of the run is waiting for a blocker report")
	}
	for _, text := range []string{c.BlockerReport, c.SearchReceipt} {
		saysNothing := text != "" && strings.Trim(text, "{}[]\" \t\n") == ""
		if saysNothing || len(text) > mostCorrectionBytes {
			return refuse("a blocker report or search receipt must say something, in at most 1 MiB")
		}
	}
	var report map[string]any
	_ = document.UnmarshalJSON([]byte(c.BlockerReport), &report) // One that is no object lacks every field.
	isGiven := func(field string) bool { return report[field] != nil && report[field] != "" }
	missing := slices.DeleteFunc(slices.Clone(receipt.BlockedReportFields), isGiven)
	if owes(engine.TestChurn) && len(missing) > 0 {
		return refuse("after test churn the blocker report must be a JSON object with %s", strings.Join(missing, ", "))
	}
	return nil
}
