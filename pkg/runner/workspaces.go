package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
	"github.com/tau-run/tau-run/plugins/local"
)

// shell implements workspace.Shell. It goes through the local plugin, so that the runner's own commands cannot outlive it either.
func (j *job) shell(ctx context.Context, c workspace.Command) (ending workspace.Ending, err error) {
	order, r := j.order, checkCommand
	order.Config = contract.Fields(local.Config{Command: local.Shell(c.Script), ExitOnly: true})
	order.Paths.Work, order.Paths.Scratch, order.Predecessors = c.In.Work, c.In.Scratch, nil
	if c.WithoutInputs {
		order.Inputs = nil
	}
	if c.IsSetup {
		r = setupCommand
	}
	f, err := j.furnish(c.In, r)
	if err != nil {
		return ending, err
	}
	order.Env, order.Sandbox = f.env, f.sandbox
	if c.Adjust != nil {
		if order.Env, err = c.Adjust(order.Env); err != nil {
			return ending, err
		}
	}
	if err := j.ready(contract.Local); err != nil {
		return ending, err
	}
	started := time.Now()
	said, err := j.call(ctx, contract.Local, c.Timeout.Seconds(), host.Call{Order: order, Stdout: c.Log, Stderr: c.Log})
	ending = workspace.Ending{ExitCode: said.ExitCode, Took: time.Since(started)}
	if errors.Is(err, errTimedOut) {
		ending.ExitCode, err = nil, nil
	}
	if err != nil || ending.IsZero() {
		return ending, err
	}
	ending.Hint = j.hint(f, c.Log.Tail.String())
	return ending, j.machineFault(ctx)
}

// machineFault returns an error if a command has probably failed for something that is not its fault. Such a failure costs no attempt.
func (j *job) machineFault(ctx context.Context) error {
	for _, dir := range []string{j.dir, j.root} {
		var disk syscall.Statfs_t
		if syscall.Statfs(dir, &disk) == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < fullDiskBytes { //nolint:gosec // A size is not negative.
			return fmt.Errorf("%s failed on a full disk: %w", j.name, syscall.ENOSPC)
		}
	}
	return j.target.Reachable(ctx)
}

func (j *job) newWorkspaces() *workspace.Source {
	n := j.node
	source := &workspace.Source{
		Target: j.target, InPlace: j.order.Paths.Work, Dir: j.root, Temp: j.newShortTemp,
		Shell: j.shell, SetupTimeout: contract.Seconds(n.TimeoutSeconds), Machine: j.machine, Isolation: j.isolation,
		Environment: func(purpose workspace.Purpose) []string { return j.inherited(j.isolation(purpose) != confine.None) },
		HasOwnNetwork: func(purpose workspace.Purpose) bool {
			return j.isolation(purpose) != confine.None && !j.hasNetwork(purpose, checkCommand)
		},
		Terms: fmt.Sprint(j.hasNetwork(workspace.Check, checkCommand), n.Readable, n.Writable),
		Owner: j.order.RunID + " " + j.name, Batch: processID + " " + j.contract.Bound.Dir,
	}
	if len(j.order.Inputs) > 0 {
		source.Inputs = digest.Of(contract.JSON(j.order.Inputs))
	}
	return source
}

// processID is unique to this start of the program.
var processID = fmt.Sprint(os.Getpid(), time.Now().UnixNano())

// openWorkspace gives the node a workspace, if it needs one. A worker does the set-up for an attempt that it makes.
func (j *job) openWorkspace() (err error) {
	if j.repo == nil && (j.remote != nil || j.isolation(workspace.Work) == confine.None) {
		return nil
	}
	if j.remote != nil {
		j.workspace, err = j.workspaces.OpenBare(j.ctx, j.attempt.Tip, workspace.Work)
	} else {
		log := &logs.File{Path: filepath.Join(j.dir, j.attempt.Dir(), SetupName)}
		j.workspace, err = j.workspaces.Open(j.ctx, j.attempt.Tip, workspace.Work, log)
		err = errors.Join(err, log.Close())
	}
	if err != nil || j.repo == nil {
		return err
	}
	j.order.Paths.Work, j.files.SeenWork = j.workspace.Work, j.workspace.Seen(j.workspace.Work)
	j.order.Worktree = &executor.Worktree{Base: j.origin, Tip: j.attempt.Tip, Branch: j.branch}
	return j.noteWhereabouts()
}

func (j *job) closeWorkspace() {
	if j.workspace != nil {
		j.workspace.Close()
		j.workspace = nil
	}
}

// openWorkspaces prepares what the workspaces of all the run's attempts share.
func (s *session) openWorkspaces(ctx context.Context) (err error) {
	if s.repo == nil {
		return nil
	}
	if s.target, err = workspace.OpenTarget(ctx, s.repo, s.contract.Target, s.origin, s.cache(""), s.temp()); err != nil {
		return err
	}
	secrets := s.target.Secrets
	for _, text := range s.machine().SetupSettings {
		secrets = append(secrets, secret.Settings(text)...)
	}
	s.setMasks(secrets)
	return s.showContractFolder(ctx)
}

// showContractFolder copies a contract's folder that lies in the checkout, which confined commands cannot see.
func (s *session) showContractFolder(ctx context.Context) error {
	c, dir, all := s.contract, confine.Real(s.contract.Bound.Dir), s.contract.ConfinesAll()
	confines := slices.ContainsFunc(c.Nodes, func(n *contract.Node) bool { return n.Confined(all) })
	if c.Bound.Loose || !confines || s.Settings.Sandbox == "off" || !confine.Within(s.target.Checkout, dir) {
		return nil
	}
	s.contractDir = s.temp("contract")
	if err := durable.RemoveAll(s.contractDir); err != nil {
		return err
	}
	if err := os.Mkdir(s.contractDir, 0o700); err != nil {
		return err
	}
	// The top of the checkout is all of it, which is worth copying only for a contract that reads it.
	hasSpec := slices.ContainsFunc(c.Nodes, func(n *contract.Node) bool { return n.Spec != nil })
	if dir == s.target.Checkout && !hasSpec && !bytes.Contains(contract.JSON(c), []byte("TAU_CONTRACT_DIR")) {
		reads, err := s.repo.Mentions(ctx, s.origin, "TAU_CONTRACT_DIR")
		if err != nil || !reads {
			return err
		}
	}
	return s.target.CopyFolder(ctx, dir, s.contractDir, s.isOurs)
}

// shortTemps is this user's folder for the temporary files of commands that have no /tmp of their own. A socket's path must be short.
func shortTemps() string { return fmt.Sprint("/tmp/tau-", os.Geteuid()) }

func (f *folder) shortTemp() string { return filepath.Join(shortTemps(), f.key[:6]) }

func (s *session) newShortTemp() (string, error) {
	if err := os.MkdirAll(shortTemps(), 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(shortTemps())
	if err != nil {
		return "", err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode().Perm() != 0o700 {
		return "", problem.New(problem.Broken, "temp_unusable", "remove it", "%s is not a private folder of yours", shortTemps())
	}
	dir := s.shortTemp() + strconv.FormatInt(s.serial.Add(1), 36)
	return dir, os.Mkdir(dir, 0o700)
}

// removeTemp removes the run's temporary folders.
func (f *folder) removeTemp() error {
	short, _ := filepath.Glob(f.shortTemp() + "*")
	for _, dir := range short {
		_ = durable.RemoveAll(dir) // The system clears /tmp too.
	}
	return durable.RemoveAll(f.temp())
}
