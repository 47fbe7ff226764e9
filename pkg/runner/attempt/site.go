package attempt

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/pkg/runner/scratch"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// TargetUnavailable is the code of a repository that is gone, or that cannot be written to.
const TargetUnavailable = "target_unavailable"

// Folders in a run's temporary space.
const (
	// noDepsDir is empty. It is for nodes whose predecessors left no files.
	noDepsDir   = "no-deps"
	registryDir = "registry"
)

// outerRunVariable would mislead a node of a run that another run's node has started.
var outerRunVariable = lazy.Regexp(`^TAU_(IN|HANDOFF|GENERIC_DAG)_`)

// Site is what the attempts of one run share in one process. Nothing in it changes once it has been prepared.
type Site struct {
	Machine  *Machine
	Contract *contract.Contract
	// Dir is the run's folder.
	Dir     string
	Temp    *scratch.Space
	Plugins *host.Host
	// Environ is what unconfined commands inherit.
	Environ []string
	// Mask hides more than certain, whose values may not be committed.
	Mask    secret.Masker
	certain secret.Masker

	// Repo is nil without a target. Origin is the commit that the run started from.
	Repo           *git.Repo
	Origin, Branch string

	target *workspace.Target
	// contractDir is a copy of the contract's folder, if that lies in the checkout.
	contractDir string
	survey      func() *confine.Machine
	heldOut     func() []string
	// inheritable is the part of Environ that confined commands get.
	inheritable func() []string
}

// NewSite touches no file, and starts no process.
func NewSite(m *Machine, c *contract.Contract, dir string, temp *scratch.Space) *Site {
	s := &Site{Machine: m, Contract: c, Dir: dir, Temp: temp, target: &workspace.Target{}}
	s.Environ = slices.DeleteFunc(git.WithoutLocalVariables(m.Environ), outerRunVariable.MatchString)
	s.survey = sync.OnceValue(func() *confine.Machine { return confine.Survey(s.Environ) })
	s.inheritable = sync.OnceValue(func() []string { return confine.Inherit(s.Environ) })
	s.heldOut = sync.OnceValue(s.findHeldOut)
	s.setMasks(nil)
	s.Plugins = host.New(m.Plugins(), m.Environ, temp.Tag(), s.Mask.String)
	return s
}

// setMasks masks the secrets of the environment and of the nodes, and those among more NAME=value pairs.
func (s *Site) setMasks(more []string) {
	c := s.Contract
	pairs := slices.Concat(s.Machine.Environ, more)
	for _, n := range c.Nodes {
		for name, value := range n.Env {
			pairs = append(pairs, name+"="+document.ExpandEnv(value, s.Machine.Getenv))
		}
	}
	s.Mask = secret.FromEnvironment(pairs, c.Secrets, slices.Concat(c.Bound.EnvNames, s.Machine.Settings.EnvNames))
	s.Mask = s.Mask.WithPlainPasswords(pairs)
	s.certain = secret.FromEnvironment(pairs, c.Secrets, nil)
}

// OpenRepo opens the contract's target, if it has one.
func (s *Site) OpenRepo(ctx context.Context) (err error) {
	path := s.Contract.Target.Path
	if path == "" {
		return nil
	}
	if _, err := os.Stat(path); err != nil {
		return problem.New(problem.Broken, TargetUnavailable, "put the repository back", "the target is gone: %v", err)
	}
	s.Repo, err = git.Open(ctx, path)
	if git.Refused(err) {
		return problem.New(problem.Invalid, "invalid_target", "set target.path to a git repository", "cannot use %s: %v", path, err)
	}
	return err
}

// Cache is a lasting folder for the target's repository.
func (s *Site) Cache() string {
	return s.Machine.Home.Path("cache", digest.Of([]byte(s.Repo.Dir)).Short(16))
}

// MakeFolders makes those that every attempt may use.
func (s *Site) MakeFolders() error {
	if err := s.Temp.Make(s.Dir); err != nil {
		return err
	}
	for _, dir := range []string{s.Temp.Path(noDepsDir), s.workDir()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return s.writeRegistry()
}

// workDir is where nodes run without a workspace.
func (s *Site) workDir() string {
	switch bound := s.Contract.Bound; {
	case bound.RunDir != "":
		return bound.RunDir
	case bound.Loose:
		return filepath.Join(s.Dir, "work")
	case s.Contract.Target.Path != "":
		return s.Temp.Path()
	default:
		return bound.Dir
	}
}

// writeRegistry makes the folder of roles that Tau's handoff programs are pointed at.
func (s *Site) writeRegistry() error {
	for _, n := range s.Contract.Nodes {
		if n.Spec == nil {
			continue
		}
		dir := s.Temp.Path(registryDir, n.ID)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		text := fmt.Sprintf("# %s\n\nThe %s of %s.\n", n.ID, cmp.Or(n.Agent, "node"), s.Contract.ID)
		if err := os.WriteFile(filepath.Join(dir, "AGENTS.md"), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// PrepareWorkspaces prepares what the workspaces of all the run's attempts share.
func (s *Site) PrepareWorkspaces(ctx context.Context) (err error) {
	if s.Repo == nil {
		return nil
	}
	s.target, err = workspace.OpenTarget(ctx, s.Repo, s.Contract.Target, s.Origin, s.Cache(), s.Temp.Path())
	if err != nil {
		return err
	}
	secrets := s.target.Secrets
	for _, text := range s.survey().SetupSettings {
		secrets = append(secrets, secret.Settings(text)...)
	}
	s.setMasks(secrets)
	return s.showContractFolder(ctx)
}

// showContractFolder copies a contract's folder that lies in the checkout, which confined commands cannot see.
func (s *Site) showContractFolder(ctx context.Context) error {
	c := s.Contract
	dir := confine.Real(c.Bound.Dir)
	confinesAll := c.ConfinesAll()
	confines := slices.ContainsFunc(c.Nodes, func(n *contract.Node) bool { return n.Confined(confinesAll) })
	if c.Bound.Loose || !confines || s.Machine.SandboxIsOff() || !confine.Within(s.target.Checkout, dir) {
		return nil
	}
	s.contractDir = s.Temp.Path("contract")
	if err := durable.RemoveAll(s.contractDir); err != nil {
		return err
	}
	if err := os.Mkdir(s.contractDir, 0o700); err != nil {
		return err
	}
	// The top of the checkout is all of it, which is worth copying only for a contract that reads it.
	const variable = "TAU_CONTRACT_DIR"
	hasSpec := slices.ContainsFunc(c.Nodes, func(n *contract.Node) bool { return n.Spec != nil })
	if dir == s.target.Checkout && !hasSpec && !bytes.Contains(contract.JSON(c), []byte(variable)) {
		reads, err := s.Repo.Mentions(ctx, s.Origin, variable)
		if err != nil || !reads {
			return err
		}
	}
	return s.target.CopyFolder(ctx, dir, s.contractDir, s.IsOurs)
}

// IsOurs reports whether tau-run itself writes the file.
func (s *Site) IsOurs(path string) bool {
	if contract.Within(s.Dir, path) || contract.Within(string(s.Machine.Home), path) {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(s.Machine.Outputs, func(output fs.FileInfo) bool {
		return os.SameFile(info, output)
	})
}

// findHeldOut lists the held-out folders, and the repositories whose history may have them.
func (s *Site) findHeldOut() []string {
	places := s.Contract.HeldOut()
	for _, folder := range s.Contract.HeldOut() {
		repo, err := git.Open(context.Background(), folder)
		if err != nil || s.Repo != nil && repo.Dir == s.Repo.Dir {
			continue
		}
		places = append(places, repo.Dir)
		if repo.Top != "" && confine.Real(repo.Top) != confine.Real(s.Contract.Bound.Dir) {
			places = append(places, repo.Top)
		}
	}
	return places
}

// machineFault returns an error if a node's command has probably failed for something that is not its fault. Such a failure costs no attempt.
func (s *Site) machineFault(ctx context.Context, name string) error {
	// A command that fails with less room than this has probably failed for lack of it.
	const fullDiskBytes = 256 << 10
	for _, dir := range []string{s.Dir, s.Temp.Path()} {
		var disk syscall.Statfs_t
		if syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
			continue
		}
		if disk.Bavail*uint64(disk.Bsize) < fullDiskBytes {
			return fmt.Errorf("%s failed on a full disk: %w", name, syscall.ENOSPC)
		}
	}
	return s.target.Reachable(ctx)
}
