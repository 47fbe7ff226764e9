package engine

import (
	"encoding/json"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/pkg/contract"
)

// Format is the version of the events. See docs/disk-format.md before changing any.
const Format = 2

// EventType says what has happened.
type EventType string

// The types of event.
const (
	RunStarted      EventType = "run_started"
	ContractAmended EventType = "contract_amended"
	AttemptStarted  EventType = "attempt_started"
	UsageReported   EventType = "usage_reported"
	CheckpointSaved EventType = "checkpoint_saved"
	AttemptFinished EventType = "attempt_finished"
	SearchStarted   EventType = "search_started"
	SearchFinished  EventType = "search_finished"
	CourseCorrected EventType = "course_corrected"
	JoinTimedOut    EventType = "join_timed_out"
	GateDecided     EventType = "gate_decided"
	ChangeDecided   EventType = "change_decided"
	NodeRepaired    EventType = "node_repaired"
	GoalChanged     EventType = "goal_changed"
	RunHalted       EventType = "run_halted"
	RunCancelled    EventType = "run_cancelled"
	RunAudited      EventType = "run_audited"
	RunInterrupted  EventType = "run_interrupted"
	RunStopped      EventType = "run_stopped"
	RunResumed      EventType = "run_resumed"
)

// Code is a stable, lower-case name for the reason why something has not passed.
type Code string

// Status is how a result, a node or a run stands.
type Status string

// The statuses.
const (
	Pass        Status = "PASS"
	Revise      Status = "REVISE"
	Fail        Status = "FAIL"
	Blocked     Status = "BLOCKED"
	Waiting     Status = "WAITING"
	Pending     Status = "PENDING"
	Running     Status = "RUNNING"
	Skipped     Status = "SKIPPED"
	Cancelled   Status = "CANCELLED"
	Interrupted Status = "INTERRUPTED"
)

// Event is one fact about a run. Its type says which fields are set.
type Event struct {
	Type EventType `json:"type"`
	Time time.Time `json:"time"`

	Format   int                `json:"format,omitempty"`
	RunID    string             `json:"run_id,omitempty"`
	Contract *contract.Contract `json:"contract,omitempty"`
	Target   *Pin               `json:"target,omitempty"`
	Deadline time.Time          `json:"deadline,omitzero"`
	Row      *Row               `json:"row,omitempty"`
	Revision *Revision          `json:"revision,omitempty"`
	Snapshot *Snapshot          `json:"snapshot,omitempty"`
	// Recalled is set when the interrupted attempts have been ended on their workers.
	Recalled bool `json:"recalled,omitempty"`
	// Clean is set when the work tree was found within allowed_paths as the runner stopped.
	Clean bool `json:"clean,omitempty"`
	// Unconfined is set when the settings have switched the sandbox off.
	Unconfined bool `json:"unconfined,omitempty"`
	// Searches is set when the settings have a search, with which a stuck agent can be helped.
	Searches bool `json:"searches,omitempty"`

	Node    string `json:"node,omitempty"`
	Item    *int   `json:"item,omitempty"`
	Attempt int    `json:"attempt,omitempty"`

	Result     *Result     `json:"result,omitempty"`
	Usage      *Usage      `json:"usage,omitempty"`
	Checkpoint []byte      `json:"checkpoint,omitempty"`
	Decision   *Decision   `json:"decision,omitempty"`
	Correction *Correction `json:"correction,omitempty"`
	Successor  *Successor  `json:"successor,omitempty"`
	Alert      *Alert      `json:"alert,omitempty"`
	Checks     []CheckRun  `json:"checks,omitempty"`
	// Supporting is as in a Result.
	Supporting []CheckRun `json:"supporting_checks,omitempty"`
	// GoAhead is a person's word that interrupted attempts may start again.
	GoAhead bool `json:"go_ahead,omitempty"`
	// Apply is a person's word that governed nodes may act, from then on.
	Apply bool `json:"apply,omitempty"`
	// KeepsCheckpoints is set on a repair that keeps them even if the node has not failed.
	KeepsCheckpoints bool `json:"keeps_checkpoints,omitempty"`
	// RequestID makes a person's request count once, however often it is delivered.
	RequestID string `json:"request_id,omitempty"`
}

// Pin is the commit that a run starts from.
type Pin struct {
	Path   string `json:"path"`
	Commit string `json:"commit"`
	Branch string `json:"branch"`
	// Onto is the branch that the commit was taken from, if it was one.
	Onto string `json:"onto,omitempty"`
	// Dirty is set when uncommitted edits were left out.
	Dirty bool `json:"dirty,omitempty"`
}

// Snapshot is the state of the work tree around a contract that has no target.path.
type Snapshot struct {
	Root  string            `json:"root"`
	Head  string            `json:"head,omitempty"`
	Dirty map[string]string `json:"dirty,omitempty"`
}

// Result is how an attempt ended, once the guards have been over its claim.
type Result struct {
	Status  Status `json:"status"`
	Code    Code   `json:"code,omitempty"`
	Summary string `json:"summary,omitempty"`
	// Detail is the end of the output that explains a failure.
	Detail   string     `json:"detail,omitempty"`
	Output   any        `json:"output,omitempty"`
	Evidence []Evidence `json:"evidence,omitempty"`
	Next     string     `json:"next,omitempty"`
	// Reply is the node's own words in its protocol, for the nodes after it.
	Reply json.RawMessage `json:"reply,omitempty"`

	// Refused marks a timeout, a crash or a claim that a guard turned down. It is never routed.
	Refused bool `json:"refused,omitempty"`
	// SeatFailed marks the failure of a fallback seat itself, and not of its work.
	SeatFailed bool `json:"seat_failed,omitempty"`
	// Unclaimed marks an attempt that ended with no claim from its executor. Its checkpoint passes to the next.
	Unclaimed bool `json:"unclaimed,omitempty"`
	// Checkpoint is what the executor leaves for the next attempt.
	Checkpoint []byte `json:"checkpoint,omitempty"`
	// Final marks a failure that another attempt cannot mend.
	Final bool `json:"final,omitempty"`
	// Unspent marks a failure that came before the executor was called. It is final, and costs no attempt.
	Unspent bool `json:"unspent,omitempty"`
	// Drift stops the whole run.
	Drift bool `json:"drift,omitempty"`
	// Churn marks a failure that only ran or edited tests.
	Churn             bool    `json:"churn,omitempty"`
	RetryAfterSeconds float64 `json:"retry_after_seconds,omitempty"`
	ProposedGoal      any     `json:"proposed_goal,omitempty"`

	// Worker made the attempt. Lost is set if it went silent, and Pending if it may still be at work.
	Worker  string `json:"worker,omitempty"`
	Lost    bool   `json:"lost,omitempty"`
	Pending bool   `json:"pending,omitempty"`

	// ReusedFrom is the run whose accepted result this is.
	ReusedFrom      string     `json:"reused_from,omitempty"`
	WorkOrderSHA256 digest.Sum `json:"work_order_sha256,omitzero"`
	// Total is the size of the whole branch's change once this one is kept.
	Total        *Diffstat  `json:"total,omitempty"`
	Plugin       *Plugin    `json:"plugin,omitempty"`
	Change       *Change    `json:"change,omitempty"`
	Checks       []CheckRun `json:"checks,omitempty"`
	Confined     bool       `json:"confined,omitempty"`
	ProviderLive bool       `json:"provider_live,omitempty"`
	Mocked       bool       `json:"mocked,omitempty"`

	// Isolation says how the attempt's confined commands were kept apart: "namespaces" or "landlock".
	Isolation string `json:"isolation,omitempty"`
	// Supporting has the runs of checks that are neither "before" nor "after": the base, the old tests, reruns and mutants.
	Supporting []CheckRun `json:"supporting_checks,omitempty"`
	// Questions keeps a PASS from counting until a person has approved it.
	Questions []Question `json:"questions,omitempty"`
}

// Refuse returns the result as a failure with the given cause.
func (r Result) Refuse(code Code, summary string) *Result {
	r.Status = Fail
	r.Code = code
	r.Summary = summary
	r.Refused = true
	return &r
}

func (r *Result) outcome() *contract.Outcome {
	if r == nil {
		return nil
	}
	return &contract.Outcome{Status: string(r.Status), Code: string(r.Code), Summary: r.Summary, Output: r.Output}
}

// Plugin is the program that served an attempt.
type Plugin struct {
	Name    string     `json:"name"`
	Version string     `json:"version"`
	SHA256  digest.Sum `json:"sha256"`
}

// States of an item of evidence.
const (
	Verified = "verified"
	Claimed  = "claimed"
)

// Evidence is one item. A verified one is a file that the runner copied and hashed.
type Evidence struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
	// Path starts at the run's folder.
	Path   string     `json:"path,omitempty"`
	SHA256 digest.Sum `json:"sha256,omitzero"`
	Schema string     `json:"schema,omitempty"`
	State  string     `json:"state"`
}

// Change is what an attempt did to its worktree, as the runner computed it.
type Change struct {
	Before string `json:"before"`
	// Commit is set once the change has been graded and may be kept.
	Commit string `json:"commit,omitempty"`
	// Paths has the first of the changed files.
	Paths []string `json:"paths,omitempty"`
	Diffstat
	// Restored lists the pinned files that were put back or removed.
	Restored []string `json:"restored,omitempty"`
	// Forbidden is set if the contract does not allow it, so that no later attempt starts from it.
	Forbidden bool `json:"forbidden,omitempty"`
	// Unsigned says why the commit has no signature, although the user's settings ask for one.
	Unsigned string `json:"unsigned,omitempty"`
	// Patch holds the whole change as the node left it.
	Patch *Evidence `json:"patch,omitempty"`
}

// Diffstat is the size of a change.
type Diffstat struct {
	Files      int `json:"files"`
	Insertions int `json:"insertions"`
	Deletions  int `json:"deletions"`
}

// Usage is what has been consumed. An unknown cost is nil.
type Usage struct {
	InputTokens  int64    `json:"input_tokens"`
	OutputTokens int64    `json:"output_tokens"`
	CostUSD      *float64 `json:"cost_usd"`
}

// Cost is the part of the cost that is known.
func (u Usage) Cost() float64 {
	if u.CostUSD == nil {
		return 0
	}
	return *u.CostUSD
}

// Decision is a person's answer to a gate, or their reason for cancelling.
type Decision struct {
	Approved bool   `json:"approved"`
	By       string `json:"by,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Binding  string `json:"binding,omitempty"`
	Tip      string `json:"tip,omitempty"`
}

// Correction is what a person, or the runner, supplies before a stuck agent may go on.
type Correction struct {
	BlockerReport string `json:"blocker_report,omitempty"`
	SearchReceipt string `json:"search_receipt,omitempty"`
}

// Successor is the contract that holds the next version of a run's goal.
type Successor struct {
	Path     string `json:"path"`
	GoalHash string `json:"goal_hash"`
	// ChangeSHA256 is the digest of the tau.human_goal_change.v1.
	ChangeSHA256 digest.Sum `json:"change_sha256"`
}

// Alert is a reason why a run has not passed.
type Alert struct {
	Code    Code   `json:"code"`
	Node    string `json:"node,omitempty"`
	Message string `json:"message"`
}

// Effect is work for the engine's caller, to begin once the event is durable. One field is set.
type Effect struct {
	Dispatch, Cancel *Attempt
	MoveBranch       string
}
