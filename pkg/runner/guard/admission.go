package guard

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// Admit applies Tau's gates before any dispatch. isClean says whether the work tree that nodes run in has no edits.
func Admit(c *contract.Contract, env []string, isClean func() bool) *engine.Alert {
	if alert := manifest(c); alert != nil {
		return alert
	}
	for _, n := range c.Nodes {
		if c.Bound.Policy == nil || !n.Works() {
			continue
		}
		if breach := policyBreach(c, n, env, isClean); breach != "" {
			return &engine.Alert{Code: "command_policy_rejected", Message: fmt.Sprintf("the command policy refuses %s: %s", n.ID, breach)}
		}
	}
	return nil
}

func policyBreach(c *contract.Contract, n *contract.Node, env []string, isClean func() bool) string {
	policy := c.Bound.Policy
	spec := cmp.Or(n.Spec, &contract.CommandSpec{Command: n.Command})
	dir := cmp.Or(c.Target.Path, c.Bound.Dir)
	if filepath.IsAbs(spec.Cwd) {
		dir = spec.Cwd
	} else {
		dir = filepath.Join(dir, spec.Cwd)
	}
	switch {
	case (spec.RequiresNetwork || n.Network != nil && *n.Network) && !policy.AllowsNetwork:
		return "it needs the network"
	case (spec.Mutates || n.Mutates) && !policy.AllowsMutation:
		return "it mutates"
	case (spec.RequiresCleanWorktree || policy.RequiresCleanWorktree) && !isClean():
		return "it needs a clean git work tree"
	case len(policy.AllowedCwdRoots) > 0 && !slices.ContainsFunc(policy.AllowedCwdRoots, func(root string) bool {
		return contract.Within(root, dir)
	}):
		return dir + " is not under allowed_cwd_roots"
	case n.Run != "" || len(n.Checks) > 0 || c.Target.Setup != "":
		// Shell text can run anything, so the policy has to allow the shell by name.
		if !slices.Contains(policy.AllowedCommandRoots, "sh") || slices.Contains(policy.DeniedCommands, "sh") {
			return "it has shell text, and sh is not among allowed_command_roots"
		}
	}
	if len(spec.Command) == 0 {
		return ""
	}
	return commandBreach(policy, spec.Command, env, dir)
}

func commandBreach(policy *contract.Policy, argv, env []string, dir string) string {
	argv = slices.Clone(argv)
	for i := range argv {
		argv[i] = document.ExpandEnv(argv[i], func(name string) string { return environ.Get(env, name) })
	}
	program := argv[0]
	byName := !strings.Contains(argv[0], "/")
	if byName {
		program = cmp.Or(environ.LookPath(environ.Get(env, "PATH"), dir, program), program)
	} else if !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	name := filepath.Base(program)
	onPath := environ.LookPath(environ.Get(env, "PATH"), dir, name)
	line := strings.Join(append([]string{name}, argv[1:]...), " ") + " "
	switch {
	case slices.ContainsFunc(policy.DeniedCommands, func(denied string) bool {
		return denied == program || strings.HasPrefix(line, denied+" ")
	}):
		return name + " is among denied_commands"
	case len(policy.AllowedCommandRoots) > 0 && !slices.ContainsFunc(policy.AllowedCommandRoots, func(root string) bool {
		// A name allows the program that PATH finds, not any file called so.
		return root == name && (byName || contract.Within(onPath, program)) || filepath.IsAbs(root) && contract.Within(root, program)
	}):
		return program + " is not among allowed_command_roots"
	}
	return ""
}

func manifest(c *contract.Contract) *engine.Alert {
	m := c.Bound.Manifest
	if m == nil {
		return nil
	}
	invalid := func(format string, args ...any) *engine.Alert {
		return &engine.Alert{Code: "evidence_manifest_invalid", Message: "the evidence manifest " + fmt.Sprintf(format, args...)}
	}
	if cmp.Or(m.DagID, c.ID) != c.ID || m.GoalHash != c.Goal.Hash {
		return invalid("is for another dag_id or goal_hash")
	}
	for _, item := range m.Items {
		switch hash, err := digest.OfFile(item.Path); {
		case err != nil:
			return invalid("names a file that cannot be read: %v", err)
		case !hash.Is(item.SHA256):
			return invalid("has the wrong sha256 for %s", item.Path)
		case item.Valid != nil && !*item.Valid:
			return invalid("marks %s as not valid", item.Path)
		}
	}
	missing := slices.DeleteFunc(slices.Clone(c.RequiredEvidence), func(kind string) bool {
		return IsProse(kind) || inManifest(c, kind)
	})
	if len(missing) > 0 {
		return &engine.Alert{
			Code:    "evidence_manifest_missing_required_evidence",
			Message: "the evidence manifest has no " + strings.Join(missing, ", "),
		}
	}
	return nil
}

func inManifest(c *contract.Contract, kind string) bool {
	return c.Bound.Manifest != nil && slices.ContainsFunc(c.Bound.Manifest.Items, func(item contract.ManifestItem) bool {
		return item.Kind == kind
	})
}
