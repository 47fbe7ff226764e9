package grade

import (
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/logs"
	"github.com/tau-run/tau-run/internal/shelltext"
	"github.com/tau-run/tau-run/pkg/contract"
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
}

// run is one run of a check's command on one tree.
type run struct {
	engine.CheckRun
	order  order
	report *results.Report
	took   time.Duration
	log    []byte
	// notSetUp says why the command was never started.
	notSetUp *guard.Refusal
}

func (r *run) timedOut() bool { return r.ExitCode == nil && r.notSetUp == nil }

func (r *run) exitedZero() bool { return r.ExitCode != nil && *r.ExitCode == 0 }

func (r *run) ending() string {
	return workspace.Ending(r.ExitCode, logs.Last(string(r.log), workspace.DetailBytes))
}

// fellShort reports whether the command may have stopped before it came to all of its tests.
func (r *run) fellShort() bool { return !r.exitedZero() && !r.ranToTheEnd() || r.report.Cut != "" }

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

func (t *trial) execute(o order) (r *run, err error) {
	r = &run{order: o, report: results.New(), CheckRun: engine.CheckRun{
		Node: t.Node, Name: t.check.Name, Phase: o.phase, Command: string(t.check.Run), Confined: t.Confined(t.purpose()),
	}}
	if repo := t.Workspaces.Repo; repo != nil {
		if r.Tree, err = repo.TreeOf(t.ctx, o.commit); err != nil {
			return nil, err
		}
	}
	log := &logs.File{Path: filepath.Join(t.Workspaces.Dir, "check.log")}
	defer os.Remove(log.Path)
	err = t.executeIn(r, log)
	if refusal, refused := errors.AsType[*guard.Refusal](err); refused && refusal.Code == workspace.SetupFailed {
		r.notSetUp, err = refusal, nil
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
	if err := t.keptPins(w); err != nil {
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
	started := time.Now()
	r.ExitCode, err = t.Workspaces.Shell(t.ctx, workspace.Command{
		Script: script, In: w, Adjust: recording.Environment, WithoutInputs: r.order.withoutInputs, Log: log,
		Timeout: cmp.Or(r.order.timeout, contract.Seconds(t.check.TimeoutSeconds)),
	})
	r.took, r.report = time.Since(started), recording.Collect()
	return err
}

// keptPins refuses a set-up that has changed a pinned file, as it runs the change's own install scripts.
func (t *trial) keptPins(w *workspace.Workspace) error {
	if len(t.check.Pinned) == 0 {
		return nil
	}
	entries, err := w.SetupChanges(t.ctx)
	if i := slices.IndexFunc(t.Workspaces.Paths(entries), t.check.Pinned.Covers); i >= 0 {
		return guard.Refuse(workspace.SetupFailed, "target.setup changed the pinned file %s", entries[i].Path)
	}
	return err
}

func (t *trial) startRecording(w *workspace.Workspace, plan record.Plan) (*record.Recording, error) {
	dir, err := os.MkdirTemp(w.Scratch, "tau")
	if err != nil {
		return nil, err
	}
	if plan.Root, err = filepath.EvalSymlinks(w.Work); err != nil {
		return nil, err
	}
	builds, err := t.buildFolders(w)
	if err != nil {
		return nil, err
	}
	return record.Start(record.Options{
		Plan: plan, Dir: dir, Report: t.check.Report, Declared: t.declaresReport(), Throwaway: w.Worktree != nil, Builds: builds,
	})
}

// buildFolders lists the folders in which Maven or Gradle may write reports.
func (t *trial) buildFolders(w *workspace.Workspace) ([]string, error) {
	if w.Worktree == nil {
		return []string{"."}, nil
	}
	files, err := w.Worktree.Named(t.ctx, record.BuildFiles)
	var folders []string
	for _, file := range files {
		if folder := path.Dir(t.Workspaces.Repo.Relative(file)); filepath.IsLocal(folder) {
			folders = append(folders, folder)
		}
	}
	return folders, err
}

// script is the check's text, with no pipeline that hides a failure and no assignment that drops the recorder.
func (t *trial) script(recording *record.Recording) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	script, err := shelltext.Guard(shelltext.ExtendVariable(string(t.check.Run), "PYTHONPATH", recording.Hooks()), self)
	if err != nil {
		return "", &guard.Refusal{Code: CannotStart, Final: true, Message: "the check " + t.check.Name + " cannot be read: " + err.Error()}
	}
	return script, nil
}
