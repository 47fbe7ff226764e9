// Package contract turns HCL, JSON and YAML, in either of Tau's dialects, into
// one checked model. It runs nothing.
//
// The struct tags are the single description of the format: they drive
// decoding, the JSON Schema, and the form in which a journal stores a contract.
package contract

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
)

// The two dialects.
const (
	SchemaContract = "tau.dag_contract.v1"
	SchemaGeneric  = "tau.generic_dag_spec.v1"
)

// Diagnostics lists what is wrong with a contract.
type Diagnostics = document.Diagnostics

// Contract is the work to do and the proof it must come with.
type Contract struct {
	document.Source
	EditorSchema     string         `json:"$schema,omitempty" doc:"Where an editor finds this JSON Schema."`
	Schema           string         `json:"schema,omitempty" is:"oneof=tau.dag_contract.v1"`
	ID               string         `json:"dag_id" is:"required" doc:"A short name, which starts each run's id."`
	Goal             Goal           `json:"goal" is:"required" doc:"What the work is for: a summary, or goal_id, goal_version and goal_hash."`
	Target           Target         `json:"target,omitzero" doc:"What is worked on."`
	Variables        []Variable     `json:"variables,omitempty" doc:"Values given with --var or --each."`
	Limits           Limits         `json:"limits,omitzero"`
	Nodes            []*Node        `json:"nodes" is:"required" doc:"The steps. In HCL each is a node \"id\" { ... } block."`
	Edges            []*Edge        `json:"edges,omitempty" doc:"The allowed moves between nodes."`
	EntryNode        string         `json:"entry_node,omitempty" doc:"Where a contract with a loop starts."`
	TerminalNodes    []string       `json:"terminal_nodes,omitempty" doc:"The run passes only if it reaches one of these."`
	Scheduler        string         `json:"scheduler,omitempty" is:"oneof=handoff-loop|bounded-ready-queue" doc:"Overrides the inferred order of work."`
	RequiredEvidence []string       `json:"required_evidence,omitempty" doc:"Evidence that some accepted result must have."`
	FailClosedOn     []string       `json:"fail_closed_on,omitempty" doc:"Checked for spelling. Every guard is always on."`
	Secrets          []string       `json:"secrets,omitempty" doc:"Environment variables whose values are masked."`
	CommandPolicy    string         `json:"command_policy,omitempty" doc:"A tau.command_spec_policy.v1 file."`
	EvidenceManifest string         `json:"evidence_manifest,omitempty" doc:"A tau.evidence_manifest.v1 file."`
	MemoryIntent     any            `json:"memory_intent,omitempty" doc:"Tau's gate: an object, or its file."`
	EvidenceCase     any            `json:"evidence_case,omitempty" doc:"Tau's gate: an object, or its file."`
	BranchLocks      string         `json:"branch_locks,omitempty" doc:"A tau.dag_branch_locks.v1 file, which lets mutating and provider nodes run side by side."`
	Motif            string         `json:"motif,omitempty" doc:"A tau.dag_motif.v1 file, whose shape the contract must have."`
	Expansions       []Expansion    `json:"expansions,omitempty" doc:"Written by tau-run lane expansion-apply."`
	Context          map[string]any `json:"context,omitempty" doc:"Passed to every node."`
	SecurityMode     string         `json:"security_mode,omitempty" is:"oneof=development|secure"`
	RunID            string         `json:"run_id,omitempty" doc:"Has no effect."`
	CommandSpecs     any            `json:"command_specs,omitempty" doc:"Has no effect."`
	Mutating         bool           `json:"mutating,omitempty" doc:"Has no effect; see a node's mutates."`
	Extensions       map[string]any `json:"extensions,omitempty"`

	Bound Bound `json:"bound" is:"derived"`

	scope *Scope
}

// UnsupportedKeys are Tau's gates that tau-run does not have.
func (*Contract) UnsupportedKeys() []string {
	return []string{
		"policy_profile", "data_boundary", "provider_sensitive",
		"requires_provider_route", "execution_profile", "execution_profile_policy", "actor_access_manifest",
		"environment_manifest", "knowledge_freshness", "external_research", "requires_knowledge_freshness",
		"requires_external_research", "requires_sandbox", "requires_itar_access_preflight",
		"requires_compliance_package_validation", "requires_review_ready_package", "research_query_safety_receipt",
		"itar_access_preflight_receipt", "sandbox_run_receipt", "compliance_package_validation_receipt",
	}
}

// Bound is what reading the file fixed, so that a run never reads it again.
type Bound struct {
	Path   string     `json:"path"`
	SHA256 digest.Sum `json:"sha256"`
	Raw    []byte     `json:"-"`
	// Source is the file that its author edits, or "" for a contract that was generated.
	Source string `json:"source,omitempty"`
	// Dir is where relative paths start and, unless Loose, where nodes run.
	Dir   string `json:"dir"`
	Loose bool   `json:"loose,omitempty"`
	// RunDir is set by a generic spec, which names its own run.
	RunDir     string              `json:"run_dir,omitempty"`
	EventsLink string              `json:"events_link,omitempty"`
	Sequential bool                `json:"sequential,omitempty"`
	Vars       map[string]any      `json:"vars,omitempty"`
	Files      map[string]string   `json:"files,omitempty"`
	Globs      map[string][]string `json:"globs,omitempty"`
	EnvNames   []string            `json:"env_names,omitempty"`
	Policy     *Policy             `json:"policy,omitempty"`
	Manifest   *Manifest           `json:"manifest,omitempty"`
	// ExpressionBudget is the steps that an expression may take during the run. A run of format 1 has no limit.
	ExpressionBudget int `json:"expression_budget,omitempty"`
}

// Generic reports whether the contract was lowered from a tau.generic_dag_spec.v1.
func (c *Contract) Generic() bool { return c.Schema == SchemaGeneric }

// AdmittedName is the file in a run's folder that holds the contract as it was read.
func (c *Contract) AdmittedName() string {
	return "contract.admitted" + strings.ToLower(filepath.Ext(c.Bound.Path))
}

// Target is what the work is done on.
type Target struct {
	document.Source
	Path         string          `json:"path,omitempty" doc:"A git repository. Each attempt gets a throwaway worktree of it."`
	Ref          string          `json:"ref,omitempty" doc:"The commit to start from. Default HEAD."`
	Fetch        bool            `json:"fetch,omitempty" doc:"Fetch before resolving ref."`
	Setup        document.Script `json:"setup,omitempty" doc:"Shell text that prepares each worktree."`
	SetupInputs  Patterns        `json:"setup_inputs,omitempty" doc:"The files on which the set-up depends. It is run again only for a tree in which they differ."`
	Include      Patterns        `json:"include,omitempty" doc:"Ignored files of the checkout that each worktree gets a copy of."`
	AllowedPaths Patterns        `json:"allowed_paths,omitzero" is:"limit" doc:"The only paths that may change."`
	BranchPrefix string          `json:"branch_prefix,omitempty" is:"oneof=tau|colleague" doc:"The run's branch is <prefix>/<run-id>. Default tau."`
	Repo         string          `json:"repo,omitempty" doc:"A label that every handoff must repeat."`
	Target       string          `json:"target,omitempty" doc:"A label that every handoff must repeat."`
	Branch       string          `json:"branch,omitempty" doc:"Passed to nodes."`
	Extensions   map[string]any  `json:"extensions,omitempty"`
}

// Limits bounds a run.
type Limits struct {
	document.Source
	MaxTotalAttempts      int            `json:"max_total_attempts,omitempty" is:"min=1" doc:"Attempts of all nodes together."`
	MaxConcurrency        int            `json:"max_concurrency,omitempty" is:"min=1" doc:"Attempts at once. Default the core count, or 64 with a queue."`
	LocalConcurrency      int            `json:"local_concurrency,omitempty" is:"derived"`
	DefaultTimeoutSeconds float64        `json:"default_timeout_seconds,omitempty" is:"positive" doc:"Default 1800."`
	RetryBackoffSeconds   float64        `json:"retry_backoff_seconds,omitempty" is:"min=0" doc:"The first wait before a retry, which then doubles. Default 1."`
	SearchAfterFailures   int            `json:"search_after_failures,omitempty" is:"min=0" doc:"Failures after which an agent waits for research; 0 is never. Without it, an agent waits after 2 only if a search is set up."`
	SearchByDefault       bool           `json:"search_by_default,omitempty" is:"derived"`
	MaxCostUSD            float64        `json:"max_cost_usd,omitempty" is:"positive"`
	MaxTokens             int64          `json:"max_tokens,omitempty" is:"min=1" doc:"Input and output tokens together."`
	MaxEvidenceMB         int            `json:"max_evidence_mb,omitempty" is:"min=1" doc:"The size of the files that one attempt may leave. Default 1024."`
	Deadline              Deadline       `json:"deadline,omitempty" is:"scalars,limit" doc:"A duration such as 8h, a local time such as 06:30, or an RFC 3339 time."`
	Resume                bool           `json:"resume,omitempty" doc:"Running the unchanged file again continues its unfinished run."`
	MaxSteps              int            `json:"max_steps,omitempty" is:"min=1" doc:"Has no effect."`
	ProviderTimeout       float64        `json:"provider_command_timeout_seconds,omitempty" is:"positive" doc:"For provider nodes whose command spec has no timeout."`
	ProviderTimeoutS      float64        `json:"provider_command_timeout_s,omitempty" is:"positive" doc:"The same."`
	Extensions            map[string]any `json:"extensions,omitempty"`
}

// MostEvidenceBytes is the size of the files that one attempt may leave.
func (l Limits) MostEvidenceBytes() int64 { return int64(cmp.Or(l.MaxEvidenceMB, 1024)) << 20 }

// Edge is an allowed move from one node to another.
type Edge struct {
	document.Source
	From       string         `json:"from" is:"required"`
	To         string         `json:"to" is:"required"`
	When       *Expr          `json:"when,omitempty" doc:"An expression over result, such as result.status == \"PASS\"."`
	Condition  *Condition     `json:"condition,omitempty" doc:"A label that the result may name, or a tau.route_condition.v1."`
	Extensions map[string]any `json:"extensions,omitempty"`
}

// Label is the edge's name for a choice, if it has one.
func (e *Edge) Label() string {
	if e == nil || e.Condition == nil {
		return ""
	}
	return e.Condition.Label
}

// Conditional reports whether the edge tests the result.
func (e *Edge) Conditional() bool {
	return e != nil && (e.When != nil || e.Condition != nil && e.Condition.Label == "")
}

// Seconds converts a contract's seconds to a duration.
func Seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// AskedByHand is the extension that marks a question from the command line.
const AskedByHand = "asked_by_hand"

// Incidental is the extension that marks a run which another command makes on its way, and whose result that command reports.
const Incidental = "incidental"

// TaskFile is a project's own contract for tasks. It says how the project's changes are proved.
const TaskFile = ".tau/task.hcl"
