package contract

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
)

// MaxNodes is the most nodes that a contract may have.
const MaxNodes = 100_000

// Options says how a file is read.
type Options struct {
	// Vars holds decoded JSON values, or Typed text.
	Vars map[string]any
	// Environ is the environment that env() and ~ refer to.
	Environ []string
	// Dir is where relative paths start. Default the file's folder.
	Dir string
	// Source, if set, replaces the file's own path as Bound.Source.
	Source *string
	// Origin is where Dir was before the inbox moved it, for paths that lead out of it.
	Origin string
	// Loose marks a file with no folder of its own, whose nodes run in the run's work folder.
	Loose bool
	// SpecsDir is where a loose generic spec keeps what it writes to relative paths.
	SpecsDir string
	// Scheduler overrides the contract's scheduler key.
	Scheduler string
	// SpecRoot has a command spec, by id or role, for each node that has nothing to run.
	SpecRoot string
	// BranchLocks and Motif are files that replace the contract's own.
	BranchLocks, Motif string
	// Capped says that it will run under a money cap from outside, such as a batch's.
	Capped bool
	// Preview lets a variable be missing, as it may be until the contract is run.
	Preview bool
	// LateEnv lets an env() variable be missing, because another process will run the contract.
	LateEnv bool
	// NoFiles skips everything that the contract points at.
	NoFiles bool
	// Catalog knows the executors and seats. Without one there is only local.
	Catalog Catalog
}

// Catalog is what the machine offers a contract.
type Catalog interface {
	Executors() []string
	// Seats maps each seat to its executor.
	Seats() map[string]string
	BuiltIn(executor string) bool
	// Describe also checks the node's config, laid over the settings, against its executor's schema.
	Describe(n *Node) (Traits, []ConfigMistake, error)
	HasDailyBudget() bool
}

// ConfigMistake is a way in which a config does not fit its schema. Known is set if the key at Path is not one of them.
type ConfigMistake struct {
	Path, Known []string
	Message     string
}

type loader struct {
	*document.Document
	Options
	c     *Contract
	bound Bound
	// others holds the findings in files that the contract points at.
	others     Diagnostics
	evaluating document.Pos
	specs      map[string]*CommandSpec
}

// Load reads and checks the contract at path. It returns nil if there is any error.
func Load(path string, options Options) (*Contract, Diagnostics) {
	return FromDocument(document.Read(path), options)
}

// FromDocument is Load for a file that is already parsed.
func FromDocument(d *document.Document, options Options) (*Contract, Diagnostics) {
	path, _ := filepath.Abs(d.Path)
	l := &loader{
		Document: d,
		Options:  options,
		c:        &Contract{},
		specs:    map[string]*CommandSpec{},
		bound: Bound{
			Path:             path,
			SHA256:           digest.Of(d.Raw),
			Raw:              d.Raw,
			Source:           *cmp.Or(options.Source, &path),
			Dir:              cmp.Or(options.Dir, filepath.Dir(path)),
			Loose:            options.Loose,
			ExpressionBudget: document.ExpressionSteps,
			Vars:             map[string]any{},
			Files:            map[string]string{},
			Globs:            map[string][]string{},
		},
	}
	if d.Root != nil && l.looksLikeContract() {
		l.load()
	}
	found := append(d.Diagnostics, l.others...).Sorted(d.Path)
	if found.HasErrors() {
		return nil, found
	}
	l.c.Bound = l.bound
	return l.c, found
}

func (l *loader) looksLikeContract() bool {
	nodes := l.Root.Get("nodes")
	if nodes != nil && len(nodes.Items) > MaxNodes {
		l.Error(nodes.Pos, "too_many_nodes", fmt.Sprintf("the contract has %d nodes, and the limit is %d", len(nodes.Items), MaxNodes),
			"Split it, or use for_each or --each.")
		return false
	}
	if nodes == nil && l.Root.Get("dag_id") == nil && l.Root.Get("run_id") == nil && l.Root.Get("edges") == nil {
		l.Error(l.Root.Pos, "not_a_contract", "this describes a task in prose; a contract needs a dag_id, a goal and nodes",
			"Give it a dag_id, a goal with a summary (or Tau's goal_id, goal_version and goal_hash) and one node for each step.\n"+
				"Put the order in depends_on or edges, retries in max_attempts, the end in terminal_nodes,\n"+
				"and the proof in checks or required_evidence. `tau-run init` writes one to start from.")
		return false
	}
	return true
}

func (l *loader) load() {
	l.bind()
	schema := l.Root.Get("schema")
	if schema != nil {
		l.Evaluate(schema)
	}
	if schema != nil && schema.Text == SchemaGeneric {
		l.lowerGeneric()
	} else {
		l.findSpecs()
		l.expand()
		l.leaveEnvToWorkers()
		l.Decode(l.Root, l.c)
		l.checkGoal()
		l.checkRoot()
	}
	l.c.Nodes = slices.DeleteFunc(l.c.Nodes, func(n *Node) bool { return n == nil })
	l.c.Edges = slices.DeleteFunc(l.c.Edges, func(e *Edge) bool { return e == nil })
	l.c.Goal.fill(l.c.ID)
	l.addTerminals()
	for _, n := range l.c.Nodes {
		l.checkNode(n)
		n.decideRole()
	}
	l.checkGraph()
	l.fillLimits()
}

func (l *loader) fillLimits() {
	limits := &l.c.Limits
	if limits.MaxConcurrency == 0 && l.c.HasQueue() {
		limits.MaxConcurrency = remoteConcurrency
		limits.LocalConcurrency = runtime.NumCPU()
	}
	limits.MaxConcurrency = cmp.Or(limits.MaxConcurrency, runtime.NumCPU())
	if l.bound.Sequential {
		limits.MaxConcurrency = 1
	}
	if !limits.Has("retry_backoff_seconds") {
		limits.RetryBackoffSeconds = 1
	}
	if !limits.Has("search_after_failures") && !l.c.Generic() {
		limits.SearchAfterFailures = 2
		limits.SearchByDefault = true
	}
}

// addTerminals declares the terminals that Tau lets a contract leave undeclared.
func (l *loader) addTerminals() {
	byID := map[string]*Node{}
	for _, n := range l.c.Nodes {
		byID[n.ID] = n
	}
	for i, id := range l.c.TerminalNodes {
		if byID[id] == nil && l.checkID(l.c.ItemAt("terminal_nodes", i), id) {
			byID[id] = &Node{ID: id, Executor: Scheduler}
			l.c.Nodes = append(l.c.Nodes, byID[id])
		}
		if n := byID[id]; n != nil {
			n.Terminal = true
		}
	}
}
