package contract

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/shelltext"
)

const commandSpecName = "tau-dispatch-command.json"

// CommandSpec is a program that speaks Tau's handoff protocol.
type CommandSpec struct {
	Command               []string       `json:"command" is:"required"`
	TimeoutSeconds        float64        `json:"timeout_s,omitempty" is:"positive"`
	Cwd                   string         `json:"cwd,omitempty"`
	Mutates               bool           `json:"mutates,omitempty"`
	RequiresNetwork       bool           `json:"requires_network,omitempty"`
	RequiresCleanWorktree bool           `json:"requires_clean_worktree,omitempty"`
	Ignored               map[string]any `json:"ignored,omitempty" is:"rest"`
	SHA256                string         `json:"sha256" is:"derived"`
}

// Policy is a tau.command_spec_policy.v1.
type Policy struct {
	Schema                string   `json:"schema" is:"required,oneof=tau.command_spec_policy.v1"`
	AllowedCommandRoots   []string `json:"allowed_command_roots,omitempty"`
	DeniedCommands        []string `json:"denied_commands,omitempty"`
	AllowedCwdRoots       []string `json:"allowed_cwd_roots,omitempty"`
	AllowsNetwork         bool     `json:"allows_network,omitempty"`
	AllowsMutation        bool     `json:"allows_mutation,omitempty"`
	RequiresCleanWorktree bool     `json:"requires_clean_worktree,omitempty"`
}

// Manifest is a tau.evidence_manifest.v1.
type Manifest struct {
	Schema   string         `json:"schema" is:"required,oneof=tau.evidence_manifest.v1"`
	DagID    string         `json:"dag_id,omitempty"`
	GoalHash string         `json:"goal_hash,omitempty"`
	Items    []ManifestItem `json:"items,omitempty"`
	Ignored  map[string]any `json:"ignored,omitempty" is:"rest"`
}

// ManifestItem is one file that must be there before the run starts.
type ManifestItem struct {
	Kind    string         `json:"kind" is:"required"`
	Path    string         `json:"path" is:"required"`
	SHA256  string         `json:"sha256,omitempty"`
	Schema  string         `json:"schema,omitempty"`
	Valid   *bool          `json:"valid,omitempty"`
	Ignored map[string]any `json:"ignored,omitempty" is:"rest"`
}

// readInto decodes a file that the contract points at, and returns its digest, or none.
func (l *loader) readInto(at document.Pos, path string, target any) digest.Sum {
	if l.NoFiles {
		return digest.Sum{}
	}
	raw, err := document.ReadFile(path)
	if err != nil {
		l.Error(at, "file_missing", fmt.Sprintf("cannot read it: %v", err), relativePaths)
		return digest.Sum{}
	}
	name := path
	if !document.Known(name) {
		name += ".json"
	}
	d := document.Parse(name, raw)
	d.Path = path
	if d.Root != nil {
		d.Decode(d.Root, target)
	}
	l.others = append(l.others, d.Diagnostics...)
	return digest.Of(raw)
}

func (l *loader) loadSpec(n *Node) {
	path := l.resolve(n.CommandSpec)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, commandSpecName)
	}
	if l.specs[path] == nil {
		spec := &CommandSpec{}
		spec.SHA256 = l.readInto(n.At("command_spec"), path, spec).String()
		if spec.SHA256 == "" {
			return
		}
		// In a worktree, a relative cwd is a folder of the worktree.
		spec.Ignored = nil
		if spec.Cwd != "" && l.c.Target.Path == "" {
			spec.Cwd = l.resolve(spec.Cwd)
		}
		l.specs[path] = spec
	}
	n.Spec = l.specs[path]
}

// anchorProgram makes the path of a program, or of an interpreter's script,
// start at the contract's folder when the node will run somewhere else.
func (l *loader) anchorProgram(n *Node) {
	target := l.c.Target.Path
	argv := n.Command
	if n.Spec != nil {
		argv = n.Spec.Command
	}
	elsewhere := l.Loose || target != "" && (n.Spec != nil || len(argv) > 0 && !Within(target, l.bound.Dir))
	if len(argv) == 0 || !elsewhere || n.Generic != nil {
		return
	}
	i := 0
	if IsInterpreter(argv[0]) {
		i = 1 + slices.IndexFunc(argv[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	}
	if info, err := os.Stat(l.resolve(argv[i])); err == nil && info.Mode().IsRegular() && (i > 0 || strings.Contains(argv[0], "/")) {
		argv[i] = l.resolve(argv[i])
	}
}

// IsInterpreter reports whether a program runs the script that its first argument names.
func IsInterpreter(program string) bool {
	name := strings.TrimRight(filepath.Base(program), "0123456789.")
	return shelltext.IsShell(name) || slices.Contains([]string{"python", "pytest", "node", "ruby", "perl", "php"}, name)
}

func (l *loader) loadPolicy() {
	if l.c.CommandPolicy == "" {
		return
	}
	policy := &Policy{}
	l.readInto(l.c.At("command_policy"), l.resolve(l.c.CommandPolicy), policy)
	for i, root := range policy.AllowedCwdRoots {
		policy.AllowedCwdRoots[i] = l.resolve(root)
	}
	for i, root := range policy.AllowedCommandRoots {
		if strings.Contains(root, "/") {
			policy.AllowedCommandRoots[i] = l.resolve(root)
		}
	}
	l.bound.Policy = policy
}

func (l *loader) loadManifest() {
	if l.c.EvidenceManifest == "" {
		return
	}
	manifest := &Manifest{}
	path := l.resolve(l.c.EvidenceManifest)
	l.readInto(l.c.At("evidence_manifest"), path, manifest)
	for i, item := range manifest.Items {
		if !filepath.IsAbs(item.Path) {
			manifest.Items[i].Path = filepath.Join(filepath.Dir(path), item.Path)
		}
	}
	l.bound.Manifest = manifest
}
