package grade

import (
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/shelltext"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/record"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// order says how to run a check's command once.
type order struct {
	phase, commit string
	plan          record.Plan
	// timeout is the check's own if it is 0.
	timeout       time.Duration
	withoutInputs bool
	// watchesExpectations has the run note which of them it rewrites.
	watchesExpectations bool
}

// run is one run of a check's command on one tree.
type run struct {
	engine.CheckRun
	order  order
	report *results.Report
	ended  workspace.Ending
	log    []byte
	// hidesExit is set if a runner may have been told to exit 0 for tests that are in no report.
	hidesExit bool
	// leftNothing is set if its suites ran apart, and none left a file for another to find.
	leftNothing bool
	// rewritten has the old files of the test side to which it gave other content.
	rewritten []string
	// notSetUp says why the command was never started.
	notSetUp *guard.Refusal
}

func (r *run) timedOut() bool { return r.ExitCode == nil && r.notSetUp == nil }

func (r *run) exitedZero() bool { return r.ExitCode != nil && *r.ExitCode == 0 }

func (r *run) ending() string {
	return r.ended.Describe(logs.Last(string(r.log), workspace.DetailBytes))
}

// fellShort reports whether the command may have stopped before it came to all of its tests.
func (r *run) fellShort() bool { return !r.exitedZero() && !r.ranToTheEnd() || r.report.Cut != "" }

// gaveNoResults reports whether the command fell short before it had reported any test.
func (r *run) gaveNoResults() bool { return r.fellShort() && r.report.Count() == 0 }

// ranToTheEnd reports whether failing tests, which the runner went on from, are a likely cause of a failing exit.
func (r *run) ranToTheEnd() bool {
	wouldExitZero := r.report.Excuses && r.order.plan.ExcusesAll
	return r.ExitCode != nil && len(r.report.Failures()) > 0 && !wouldExitZero
}

// missed returns a function that reports whether something kept the run from reaching a test.
func (r *run) missed() func(*results.Test) bool {
	fellShort := r.fellShort()
	return func(t *results.Test) bool { return r.report.Find(t) == nil && (fellShort || r.report.SuiteIsBroken(t)) }
}

// run runs the command, and adds it to the trial's runs.
func (t *trial) run(o order) (*run, error) {
	r, err := t.execute(o)
	if err == nil {
		t.runs = append(t.runs, r)
	}
	return r, err
}

// runAgain repeats a run, with only the given tests if they are known to hold alone.
func (t *trial) runAgain(r *run, tests []*results.Test) (*run, error) {
	o := r.order
	o.withoutInputs, o.plan.Only = false, t.only(tests)
	return t.run(o)
}

// execute runs the command again for as long as another program gets in the way of its port.
func (t *trial) execute(o order) (*run, error) {
	for {
		if r, err := t.executeOnce(o); !errors.Is(err, workspace.ErrPortTaken) {
			return r, err
		}
		t.Progress("another program held a port of the check " + t.check.Name + ", which will take its turn")
	}
}

func (t *trial) executeOnce(o order) (r *run, err error) {
	r = &run{
		order:  o,
		report: results.New(),
		CheckRun: engine.CheckRun{
			Node:     t.Node,
			Name:     t.check.Name,
			Phase:    o.phase,
			Command:  string(t.check.Run),
			Confined: t.Workspaces.Isolation(t.purpose()) != confine.None,
		},
	}
	if repo := t.Workspaces.Repo; repo != nil {
		if r.Tree, err = repo.TreeOf(t.ctx, o.commit); err != nil {
			return nil, err
		}
	}
	log := &logs.File{Path: filepath.Join(t.Workspaces.Dir, "check.log")}
	defer os.Remove(log.Path)
	err = t.executeIn(r, log)
	if refusal, refused := errors.AsType[*guard.Refusal](err); refused && refusal.Code == workspace.SetupFailed {
		r.notSetUp = refusal
		err = nil
	}
	if err := cmp.Or(log.Close(), err); err != nil {
		return nil, err
	}
	if r.log, err = os.ReadFile(log.Path); errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	for test := range r.report.All() {
		if r.Results == nil {
			r.Results = map[string]int{}
		}
		r.Results[string(test.Status)]++
	}
	return r, err
}

func (t *trial) executeIn(r *run, log *logs.File) error {
	w, err := t.Workspaces.Open(t.ctx, r.order.commit, t.purpose(), log)
	if err != nil {
		return err
	}
	defer w.Close()
	if err := t.notePutBack(r, w); err != nil {
		return err
	}
	// Held-out files come only now, because the set-up has the network.
	if r.HeldOut, err = t.layHeldOut(w); err != nil {
		return err
	}
	if t.Prepare != nil {
		if err := t.Prepare(w); err != nil {
			return err
		}
	}
	recording, err := t.startRecording(w, r.order.plan)
	if err != nil {
		return err
	}
	script, err := t.script(recording)
	if err != nil {
		return err
	}
	wasWritten := func() bool { return true }
	if r.Phase == t.phase && len(t.sides.tests) > 0 && r.order.plan.Only == nil {
		if wasWritten, err = w.WatchForWrites(); err != nil {
			return err
		}
	}
	findRewritten, err := t.watchExpectations(w, r.order)
	if err != nil {
		return err
	}
	r.ended, err = w.RunCheck(t.ctx, workspace.Command{
		Script:        script,
		In:            w,
		Adjust:        recording.Environment,
		WithoutInputs: r.order.withoutInputs,
		Log:           log,
		Timeout:       cmp.Or(r.order.timeout, contract.Seconds(t.check.TimeoutSeconds)),
	})
	if err != nil {
		return err
	}
	r.ExitCode, r.report = r.ended.ExitCode, recording.Collect()
	r.hidesExit = recording.HidesExit()
	isApart := func(test *results.Test) bool { return test.IsApart }
	r.leftNothing = slices.ContainsFunc(r.report.Passes(), isApart) && !wasWritten()
	if r.Phase == engine.Base {
		w.KeepBuild(r.Command)
	}
	r.rewritten, err = findRewritten()
	return err
}

// notePutBack names the tracked files that the set-up changed. It runs the change's own install scripts, and may touch no pinned file.
func (t *trial) notePutBack(r *run, w *workspace.Workspace) error {
	for _, file := range w.PutBack {
		name := t.Workspaces.Repo.Relative(file)
		if t.check.Pinned.Covers(name) {
			return guard.Refuse(workspace.SetupFailed, "target.setup changed the pinned file %s", name)
		}
		if len(r.PutBack) < engine.MostNamesListed {
			r.PutBack = append(r.PutBack, t.Mask(name))
		}
	}
	return nil
}

func (t *trial) startRecording(w *workspace.Workspace, plan record.Plan) (*record.Recording, error) {
	dir, err := os.MkdirTemp(w.Scratch, "tau")
	if err != nil {
		return nil, err
	}
	plan.Root = w.Seen(w.Work)
	options := record.Options{
		Plan:      plan,
		Work:      w.Work,
		Dir:       confine.Real(dir),
		Report:    t.check.Report,
		Declared:  t.declaresReport(),
		Throwaway: w.Tree != "",
		Builds:    t.buildFolders(w),
	}
	if w.Isolation != confine.None {
		options.AddToHome = w.AddToHome
	}
	return record.Start(options)
}

// buildFolders lists the folders in which Maven or Gradle may write reports.
func (t *trial) buildFolders(w *workspace.Workspace) (folders []string) {
	if w.Tree == "" {
		return []string{"."}
	}
	for _, file := range w.Named(record.BuildFiles) {
		if folder := path.Dir(t.Workspaces.Repo.Relative(file)); filepath.IsLocal(folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// script is the check's text, with no pipeline that hides a failure and no assignment that drops the recorder.
func (t *trial) script(recording *record.Recording) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	script, err := shelltext.Guard(shelltext.ExtendVariable(string(t.check.Run), "PYTHONPATH", recording.Hooks()), self)
	if err != nil {
		return "", &guard.Refusal{
			Code:    CannotStart,
			Final:   true,
			Message: "the check " + t.check.Name + " cannot be read: " + err.Error(),
		}
	}
	return script, nil
}
