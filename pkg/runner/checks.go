package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/digest"
	"github.com/tau-run/tau-run/internal/durable"
	"github.com/tau-run/tau-run/internal/git"
	"github.com/tau-run/tau-run/internal/logs"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/plugins/local"
)

const checkFailed, checkInconclusive = "check_failed", "check_inconclusive"

// shell runs one of the runner's own commands through the local plugin, so that it too cannot outlive the runner.
// The exit code is nil after a timeout.
func (j *job) shell(script string, p place, seconds float64, log *logs.File) (exit *int, err error) {
	order := j.order
	order.Config = contract.Fields(local.Config{Command: local.Shell(script), ExitOnly: true})
	order.Paths.Work, order.Paths.Scratch, order.Predecessors = p.work, p.scratch, nil
	if order.Env, order.Sandbox, err = j.furnish(p); err != nil {
		return nil, err
	}
	said, err := j.call(j.ctx, contract.Local, seconds, host.Call{Order: order, Stdout: log, Stderr: log})
	if errors.Is(err, errTimedOut) {
		return nil, nil
	}
	return said.ExitCode, err
}

func ended(exit *int, log *logs.File) string {
	if exit == nil {
		return "timed out"
	}
	return strings.TrimSuffix(fmt.Sprintf("exited %d: %s", *exit, guard.LastLine(log.Tail.String())), ": ")
}

// Checks implements guard.Work.
func (j *job) Checks(result *engine.Result) error {
	for _, check := range j.node.Checks {
		if check.FailsBefore {
			if err := j.failsBefore(check, result); err != nil {
				return err
			}
		}
		if err := j.passes(check, engine.After, j.graded, result); err != nil {
			return err
		}
		if err := j.notePins(check, &result.Checks[len(result.Checks)-1]); err != nil {
			return err
		}
	}
	return nil
}

// notePins records the ways in which pinned protects less than its author may think.
func (j *job) notePins(check *contract.Check, run *engine.CheckRun) error {
	if len(check.Pinned) == 0 {
		return nil
	}
	files, err := j.repo.Files(j.ctx, j.graded)
	if err != nil {
		return err
	}
	if run.PinsNothing = !slices.ContainsFunc(files, func(file string) bool { return check.Pinned.Covers(j.repo.Relative(file)) }); run.PinsNothing {
		j.observe(j.update(engine.Running, "warning: pinned in the check "+check.Name+` matches no file; a pattern for every depth starts with "**/"`))
	}
	earlier, err := j.repo.Diff(j.ctx, j.origin, j.base)
	for _, e := range earlier {
		if name := j.repo.Relative(e.Path); e.OldMode != git.Absent && check.Pinned.Covers(name) && len(run.Altered) < mostPathsListed {
			run.Altered = append(run.Altered, name)
		}
	}
	return err
}

// passes refuses the result unless the check exits 0 on commit.
func (j *job) passes(check *contract.Check, phase, commit string, result *engine.Result) error {
	exit, log, err := j.grade(check, phase, commit, result)
	switch {
	case err != nil || exit != nil && *exit == 0:
		return err
	case check.HeldOut != "":
		return guard.Refuse(checkFailed, "the held-out check %s failed", check.Name)
	}
	refusal := guard.Refuse(checkFailed, "the check %s %s", check.Name, ended(exit, log))
	refusal.Detail = logs.Last(log.Tail.String(), detailBytes)
	if change := result.Change; change != nil && len(change.Restored) > 0 {
		refusal.Message += " (pinned files were put back first: " + guard.Some(change.Restored) + ")"
	}
	return refusal
}

// failsBefore runs the check on the tip of the node's first visit, with nothing of the change but its new tests.
func (j *job) failsBefore(check *contract.Check, result *engine.Result) error {
	since, err := j.repo.Diff(j.ctx, j.base, j.graded)
	if err != nil {
		return err
	}
	var tests []git.Entry
	for _, e := range since {
		switch name := j.repo.Relative(e.Path); {
		case e.OldMode != git.Absent:
		case check.NewTests.Match(name):
			tests = append(tests, e)
		case runsScript(string(check.Run), name):
			return guard.Refuse(checkInconclusive, "the check %s runs %s, which is not there before the change: list it in new_tests", check.Name, name)
		}
	}
	before := j.base
	if len(tests) > 0 {
		if before, err = j.variant(j.base, tests); err != nil {
			return err
		}
	}
	exit, log, err := j.grade(check, engine.Before, before, result)
	if refusal, refused := errors.AsType[*guard.Refusal](err); refused {
		return &guard.Refusal{Code: checkInconclusive, Message: "without the change, " + refusal.Message, Detail: refusal.Detail}
	}
	switch {
	case err != nil:
		return err
	// The shell's 126 and 127 mean that a program could not be started; above them are signals.
	case exit == nil || *exit == 126 || *exit == 127 || slices.Contains([]int{129, 130, 137, 143}, *exit):
		if check.HeldOut != "" {
			log = &logs.File{}
		}
		return guard.Refuse(checkInconclusive, "without the change the check %s proves nothing: it %s", check.Name, ended(exit, log))
	case *exit == 0:
		refusal := guard.Refuse("check_passed_before", "the check %s passes without the change, so it does not test it", check.Name)
		refusal.Final = len(check.NewTests) == 0
		return refusal
	}
	return nil
}

// runsScript reports whether shell text gives the file to an interpreter, whose
// complaint about a missing script would look like a failing test.
func runsScript(script, file string) bool {
	words := slices.DeleteFunc(strings.FieldsFunc(script, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) }),
		func(word string) bool { return strings.HasPrefix(word, "-") })
	for i := 1; i < len(words); i++ {
		if contract.IsInterpreter(words[i-1]) && strings.HasSuffix("/"+file, "/"+path.Clean(words[i])) {
			return true
		}
	}
	return false
}

// variant is a commit, on no branch, of base with some entries applied.
func (j *job) variant(base string, entries []git.Entry) (string, error) {
	tree, err := j.repo.Apply(j.ctx, base, entries, j.root)
	if err != nil {
		return "", err
	}
	return j.repo.Commit(j.ctx, tree, base, "Grade a check\n")
}

// grade runs a check, in a clean checkout of commit if there is a target, and adds the run to the result.
func (j *job) grade(check *contract.Check, phase, commit string, result *engine.Result) (exit *int, log *logs.File, err error) {
	heldOut := check.HeldOut != ""
	p := place{work: j.order.Paths.Work, cache: "checks", network: true, heldOut: heldOut, confined: j.confined || heldOut && j.Settings.Sandbox != "off"}
	record := engine.CheckRun{Node: j.node.ID, Name: check.Name, Phase: phase, Command: string(check.Run), Confined: p.confined}
	name := fmt.Sprintf("%s.%s.log", check.Name, phase)
	if slices.ContainsFunc(result.Checks, func(run engine.CheckRun) bool { return run.Log.Name == name }) {
		name = fmt.Sprintf("%s.%s.pinned.log", check.Name, phase)
	}
	log = &logs.File{Path: filepath.Join(j.root, name)}
	if j.repo == nil {
		p.scratch, err = os.MkdirTemp(j.root, "check")
	} else if p, err = j.checkout(commit, p); err == nil {
		defer durable.RemoveAll(filepath.Dir(p.scratch)) //nolint:errcheck // The job's folder is removed in any case.
		record.Tree, err = j.repo.TreeOf(j.ctx, commit)
	}
	if err == nil && j.repo != nil {
		record.HeldOut, err = j.prepareGrading(check, commit, p, log)
	}
	if err == nil {
		err = offerOutput(p.scratch, result.Output)
	}
	if err == nil {
		record.ExitCode, err = j.shell(string(check.Run), p, check.TimeoutSeconds, log)
	}
	kept, keepErr := j.keepLog(log, path.Join("checks", name))
	if keepErr != nil {
		return nil, log, keepErr
	}
	record.Log = &kept
	result.Checks = append(result.Checks, record)
	return record.ExitCode, log, err
}

// offerOutput lets a check read the node's output where the node wrote it, at TAU_OUTPUT.
func offerOutput(scratch string, output any) error {
	if output == nil {
		return nil
	}
	text, err := json.Marshal(output)
	root, openErr := os.OpenRoot(scratch)
	if err = errors.Join(err, openErr); err != nil {
		return err
	}
	defer root.Close()
	return errors.Join(root.RemoveAll(local.OutputName), root.WriteFile(local.OutputName, text, 0o600))
}

func (j *job) keepLog(log *logs.File, name string) (engine.Evidence, error) {
	if err := log.Close(); err != nil {
		return engine.Evidence{}, err
	}
	return j.files.Keep(name, func(w io.Writer) error {
		text, err := os.ReadFile(log.Path)
		if errors.Is(err, os.ErrNotExist) {
			return nil
		} else if err == nil {
			_, err = w.Write(text)
		}
		return err
	})
}

// prepareGrading sets a checkout up and only then lays held-out files over it, because set-up has the network.
func (j *job) prepareGrading(check *contract.Check, commit string, p place, log *logs.File) (heldOutDigest string, err error) {
	if err := j.setUp(p, log); err != nil {
		return "", err
	}
	// Set-up runs the change's own install scripts.
	if j.contract.Target.Setup != "" && len(check.Pinned) > 0 {
		tree, err := p.worktree.Tree(j.ctx)
		if git.Refused(err) {
			return "", guard.Refuse("setup_failed", "git cannot read what target.setup left: %v", err)
		}
		entries, diffErr := j.repo.Diff(j.ctx, commit, tree)
		if err = errors.Join(err, diffErr); err != nil {
			return "", err
		}
		if i := slices.IndexFunc(j.pathsOf(entries), check.Pinned.Covers); i >= 0 {
			return "", guard.Refuse("setup_failed", "target.setup changed the pinned file %s", entries[i].Path)
		}
	}
	if check.HeldOut == "" {
		return "", nil
	}
	if heldOutDigest, err = overlay(check.HeldOut, p.worktree.Top, j.repo.Prefix); errors.Is(err, fs.ErrNotExist) {
		return "", &guard.Refusal{Code: checkInconclusive, Message: "the held-out files of the check " + check.Name + " are missing", Final: true}
	}
	return heldOutDigest, err
}

// overlay copies a folder over a checkout, replacing whatever is in the way, and returns a digest of its files.
func overlay(from, top, prefix string) (string, error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return "", err
	}
	defer root.Close()
	var listing []byte
	source := os.DirFS(from)
	err = fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		to := path.Join(prefix, name)
		switch there, statErr := root.Lstat(to); {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() && statErr == nil && there.IsDir():
			return nil
		case entry.IsDir():
			return errors.Join(root.RemoveAll(to), root.Mkdir(to, 0o755))
		}
		info, err := fs.Stat(source, name)
		if err != nil {
			return err
		} else if !info.Mode().IsRegular() {
			return &guard.Refusal{Code: checkInconclusive, Final: true, Message: "a held-out folder holds a link to a folder, or a special file: put a copy there"}
		}
		content, err := fs.ReadFile(source, name)
		listing = fmt.Appendln(listing, digest.Of(content), name)
		return errors.Join(err, root.RemoveAll(to), root.WriteFile(to, content, info.Mode().Perm()))
	})
	if err == nil && listing == nil {
		err = fs.ErrNotExist
	}
	return digest.Of(listing), err
}
