package contract

import (
	"slices"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
)

// Executors that every contract has.
const (
	Local     = "local"
	Human     = "human"
	Scheduler = "scheduler"
)

// Node is one step.
type Node struct {
	document.Source
	ID       string   `json:"id" is:"required" doc:"The node's address."`
	Agent    string   `json:"agent,omitempty" doc:"Who does the work, such as coder or reviewer."`
	Role     Role     `json:"role,omitempty" is:"oneof=worker|reviewer|guardian|validator|tester" doc:"Default the one that a whole word of agent, or else of id, names."`
	Executor string   `json:"executor,omitempty" doc:"local (the default), human, scheduler or a plugin."`
	Seat     string   `json:"seat,omitempty" doc:"A named executor and config from the settings."`
	Fallback []string `json:"fallback,omitempty" doc:"Other seats of its executor, which work while it waits for a usage limit."`
	Queue    string   `json:"queue,omitempty" doc:"The workers that run it, instead of this machine."`

	Run         document.Script   `json:"run,omitempty" doc:"Shell text, run by sh -e."`
	Command     []string          `json:"command,omitempty" is:"env,scalars" doc:"A program and its arguments."`
	CommandSpec string            `json:"command_spec,omitempty" doc:"A tau-dispatch-command.json, or its folder."`
	Commit      string            `json:"commit,omitempty" doc:"A commit of the target, which is graded as the node's change. Nothing is run to make it."`
	Config      map[string]any    `json:"config,omitempty" is:"env" doc:"Settings for the executor."`
	Env         map[string]string `json:"env,omitempty" is:"env,scalars" doc:"Added to the environment."`
	Inputs      *Inputs           `json:"inputs,omitempty" doc:"Expressions over node.<id>, each and var."`

	DependsOn      []string `json:"depends_on,omitempty" doc:"Nodes that must pass first."`
	ForEach        *Expr    `json:"for_each,omitempty" doc:"A list. The node runs once for each item."`
	MaxItems       int      `json:"max_items,omitempty" is:"min=1" doc:"Default 1000."`
	MaxFailures    int      `json:"max_failures,omitempty" is:"min=0" doc:"Items that may fail. Default 0."`
	MaxAttempts    int      `json:"max_attempts,omitempty" is:"min=1" doc:"Retries and loop visits alike. Default 1."`
	TimeoutSeconds float64  `json:"timeout_seconds,omitempty" is:"positive"`
	Idempotent     bool     `json:"idempotent,omitempty" doc:"Safe to start again after a crash without asking."`
	Route          *Route   `json:"route,omitempty"`
	Join           *Join    `json:"join,omitempty"`

	Mutates          bool      `json:"mutates,omitempty" doc:"What it changes in its worktree is committed."`
	MayBeEmpty       bool      `json:"may_be_empty,omitempty" doc:"Changing nothing is not a failure."`
	Checks           []*Check  `json:"checks,omitempty" doc:"Commands that the runner grades the work with."`
	RequiredEvidence []string  `json:"required_evidence,omitempty" doc:"Kinds, file names or key:value pairs."`
	Emits            []string  `json:"emits,omitempty" doc:"Schemas that the result must come with."`
	Export           bool      `json:"export,omitempty" doc:"Its files are copied to results/ in the run's folder."`
	Reviewer         *Reviewer `json:"reviewer,omitempty"`
	Answer           *Answer   `json:"answer,omitempty" doc:"The reply must carry a nonce, and say something of its own."`

	Sandbox  *bool    `json:"sandbox,omitempty" doc:"false runs the node unconfined; true confines it even without a mutating node."`
	Network  *bool    `json:"network,omitempty" doc:"Whether confined commands may use TCP."`
	Readable []string `json:"readable,omitempty" doc:"More paths that confined commands may read."`
	Writable []string `json:"writable,omitempty" doc:"More paths that confined commands may read and write."`
	PassEnv  []string `json:"pass_env,omitempty" doc:"More environment variables for confined commands."`

	Context            map[string]any `json:"context,omitempty" doc:"Passed to the node."`
	Provider           map[string]any `json:"provider,omitempty" doc:"Passed to the node's command spec or, without one, names the agents that may do the work."`
	ModelPolicy        map[string]any `json:"model_policy,omitempty" doc:"Passed to the node."`
	PromptContract     map[string]any `json:"prompt_contract,omitempty" doc:"Passed to the node."`
	PersistentSubagent map[string]any `json:"persistent_subagent,omitempty" doc:"Passed to the node."`
	Extensions         map[string]any `json:"extensions,omitempty"`

	Spec    *CommandSpec `json:"spec,omitempty" is:"derived"`
	Generic *GenericNode `json:"generic,omitempty" is:"derived"`
	Traits  Traits       `json:"traits,omitzero" is:"derived"`
	// Exclusive is set for a provider node. Lock is set by the contract's branch_locks.
	Exclusive bool  `json:"exclusive,omitempty" is:"derived"`
	Lock      *Lock `json:"lock,omitempty" is:"derived"`
	// Terminal is set for the contract's terminal_nodes.
	Terminal bool `json:"terminal,omitempty" is:"derived"`
}

// UnsupportedKeys are Tau's node features that tau-run does not have.
func (*Node) UnsupportedKeys() []string {
	return []string{"runtime_backend", "requested_capabilities", "provider_route", "requires_provider_route", "skill"}
}

// Traits is what the settings and the executor say about a node.
type Traits struct {
	// Model is set when a model does the work.
	Model bool `json:"model,omitempty"`
	// Contained is set when the executor changes nothing but its worktree.
	Contained bool `json:"contained,omitempty"`
	// Online is set when the executor's commands have the network by default, although a model steers them.
	Online bool `json:"online,omitempty"`
	// RunsNothing is set when the executor starts no command and touches no file.
	RunsNothing bool `json:"runs_nothing,omitempty"`
	// Governed is set when it acts outside this machine, and only with a go-ahead.
	Governed bool `json:"governed,omitempty"`
	// Research is set when its results are design input.
	Research bool `json:"research,omitempty"`
	// Continues is set when an attempt starts with the files of the one before it.
	Continues bool `json:"continues,omitempty"`
	// SeatKeys has the keys of its config that a fallback seat does not get.
	SeatKeys []string `json:"seat_keys,omitempty"`
	// Priced is set when the cost of the node's tokens can be known.
	Priced        bool `json:"priced,omitempty"`
	MaxConcurrent int  `json:"max_concurrent,omitempty"`
	// Version is the plugin's, and SHA256 that of a third party's file.
	Version string     `json:"version,omitempty"`
	SHA256  digest.Sum `json:"sha256,omitzero"`
}

// IsGate reports whether the node waits for a person. Tau's terminal named human only ends a run.
func (n *Node) IsGate() bool { return n.Executor == Human && (!n.Terminal || n.ID != Human) }

// Works reports whether an executor runs the node.
func (n *Node) Works() bool { return n.Executor != Human && n.Executor != Scheduler }

// IsAgent reports whether course correction applies to the node.
func (n *Node) IsAgent() bool { return n.Works() && (n.Agent != "" || n.Traits.Model) }

// RunsCommand reports whether the node is a command, and no plugin's work.
func (n *Node) RunsCommand() bool { return n.Executor == Local }

// JoinPolicy is the node's join policy, or "".
func (n *Node) JoinPolicy() string {
	if n.Join == nil {
		return ""
	}
	return n.Join.Policy
}

// Reviewer says whose work a node gives its verdict on.
type Reviewer struct {
	document.Source
	ReviewsNode      string `json:"reviews_node,omitempty"`
	RequiresGoalHash bool   `json:"requires_goal_hash,omitempty" doc:"The hash is checked either way."`
}

// Answer binds a model's reply to its question.
type Answer struct {
	Nonce     string `json:"nonce" is:"required"`
	PromptKey string `json:"prompt_key" is:"required" doc:"The key of config that holds the question."`
}

// AnswerRequest is the end of a question that asks for a nonce.
const AnswerRequest = "End your answer with %s on a line of its own."

// Route says how many of a node's conditional edges are taken.
type Route struct {
	Mode string `json:"mode,omitempty" is:"oneof=exclusive|first_match|fanout|all_matching" doc:"Default exclusive: exactly one."`
}

// Join says when a node with several inputs starts.
type Join struct {
	document.Source
	Schema             string    `json:"schema,omitempty" is:"oneof=tau.dag_join_policy.v1"`
	Policy             string    `json:"policy,omitempty" is:"oneof=all_success|all_terminal|any_success|minimum_success_count|exact_success_count|quorum|fail_fast|collect_failures"`
	TimeoutSeconds     float64   `json:"timeout_seconds,omitempty" is:"positive,max=86400" doc:"How long to wait for the other inputs once one has ended."`
	RequiredSuccesses  int       `json:"required_successes,omitempty" is:"min=1"`
	QuorumFraction     *Fraction `json:"quorum_fraction,omitempty"`
	RequiresCompleted  []string  `json:"requires_completed,omitempty" doc:"Nodes that must have passed."`
	ReconcilesEvidence bool      `json:"reconciles_evidence,omitempty" doc:"The node receives its inputs' evidence, and its acceptance is the reviewer_join_receipt."`
}

// Fraction is a share of a join's inputs.
type Fraction struct {
	Numerator   int `json:"numerator" is:"required,min=1"`
	Denominator int `json:"denominator" is:"required,min=1"`
}

// Confined reports whether the node's commands belong in the sandbox, given the contract's ConfinesAll.
func (n *Node) Confined(all bool) bool {
	if n.Sandbox != nil {
		return *n.Sandbox && n.Works()
	}
	return n.Works() && (n.Traits.Model && !n.Traits.RunsNothing || all)
}

// ConfinesAll reports whether the worktrees may hold code that a model wrote, or must not see some tests.
func (c *Contract) ConfinesAll() bool {
	return c.Target.Path != "" && (len(c.HeldOut()) > 0 || slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.Mutates }))
}

// HeldOut lists the folders of all held-out checks.
func (c *Contract) HeldOut() (folders []string) {
	for _, n := range c.Nodes {
		for _, check := range n.Checks {
			if check.HeldOut != "" {
				folders = append(folders, check.HeldOut)
			}
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}
