package executor

import (
	"encoding/json"
	"time"
)

// Order is everything that one attempt is told.
type Order struct {
	RunID  string `json:"run_id"`
	DagID  string `json:"dag_id"`
	NodeID string `json:"node_id"`
	Agent  string `json:"agent,omitempty"`
	// Role is what the node is there for: worker, reviewer, guardian, validator or tester.
	Role    string `json:"role,omitempty"`
	Item    *Item  `json:"item,omitempty"`
	Attempt int    `json:"attempt"`
	// IdempotencyKey is the same for the retries and restarts of one visit.
	IdempotencyKey string `json:"idempotency_key"`

	Goal             map[string]any `json:"goal"`
	Target           map[string]any `json:"target,omitempty"`
	Context          map[string]any `json:"context,omitempty"`
	Config           Config         `json:"config,omitempty"`
	Inputs           map[string]any `json:"inputs,omitempty"`
	RequiredEvidence []string       `json:"required_evidence,omitempty"`

	// Checks is what the runner will grade the work with.
	Checks []Check `json:"checks,omitempty"`

	// Mutates is set if the node's changes are kept. BudgetUSD is what the run's money cap has left, or 0 without one.
	Mutates   bool    `json:"mutates,omitempty"`
	BudgetUSD float64 `json:"budget_usd,omitempty"`

	// InBatch is set if the run is a row of a batch, for which a wait is better than a quick failure.
	InBatch bool `json:"in_batch,omitempty"`

	// GoAhead is ByFlag or ByGate if a person has allowed a governed executor to act, and otherwise empty.
	GoAhead string `json:"go_ahead,omitempty"`

	Predecessors []Accepted `json:"predecessors,omitempty"`
	// Comment is what a person said when they sent the work back. In a revision, Earlier says what had been done by then.
	Comment string `json:"comment,omitempty"`
	Earlier string `json:"earlier_work,omitempty"`
	// Feedback is the result that sent the work back to this node.
	Feedback    *Accepted `json:"feedback,omitempty"`
	LastFailure *Failure  `json:"last_failure,omitempty"`
	// Unfinished is set for an executor that Continues, if the attempt before this one has not ended the work.
	Unfinished *Unfinished `json:"unfinished,omitempty"`
	Correction *Correction `json:"course_correction,omitempty"`
	Checkpoint []byte      `json:"checkpoint,omitempty"`

	// FollowsChange is set if the node comes after one that mutates.
	FollowsChange bool `json:"follows_change,omitempty"`
	// Worktree is nil unless Paths.Work is in a throwaway worktree.
	Worktree *Worktree `json:"worktree,omitempty"`
	Paths    Paths     `json:"paths"`
	Deadline time.Time `json:"deadline,omitzero"`
	// TimeLimitSeconds is when the runner will cancel this call. Serve ends it a little later, in case the runner is suspended.
	TimeLimitSeconds float64 `json:"time_limit_seconds,omitempty"`
	// Offline is set if the node says network = false, rather than leaving it to the default.
	Offline bool `json:"offline,omitempty"`
	// Sandbox is nil for an unconfined attempt. Command and Root apply it.
	Sandbox *Sandbox `json:"sandbox,omitempty"`
	// Env is the environment for the attempt's commands. It is never stored.
	Env []string `json:"-"`
	// HostEnv is the runner's whole environment, for an executor whose Description asks for it.
	HostEnv []string `json:"-"`
	// Remote is set in an order for the Carrier.
	Remote *Remote `json:"remote,omitempty"`
	// Drill replaces the executor's work in a conformance test. Serve deals with it.
	Drill *Drill `json:"drill,omitempty"`
}

// Check is one of a node's checks. Of a held-out one, only the name is told.
type Check struct {
	Name        string   `json:"name"`
	Run         string   `json:"run,omitempty"`
	FailsBefore bool     `json:"fails_before,omitempty"`
	Pinned      []string `json:"pinned,omitempty"`
	NewTests    []string `json:"new_tests,omitempty"`
	HeldOut     bool     `json:"held_out,omitempty"`
}

// The ways in which a person gives a go-ahead.
const ByFlag, ByGate = "apply", "gate"

// Drill is a checkpoint to save, and then a command to run.
type Drill struct {
	Checkpoint []byte   `json:"checkpoint,omitempty"`
	Command    []string `json:"command"`
}

// Worktree is the commit that the run started from, and the one that is checked out.
type Worktree struct {
	Base string `json:"base"`
	Tip  string `json:"tip"`
	// Branch is the run's, which exists once they differ.
	Branch string `json:"branch"`
	// Diff is the path of their difference as text, with lock files summarised. Only a model's node that does not mutate has one.
	Diff string `json:"diff,omitempty"`
}

// Item is one item of a for_each.
type Item struct {
	Index int `json:"index"`
	Value any `json:"value"`
}

// Accepted is the result of an earlier node.
type Accepted struct {
	NodeID  string `json:"node_id"`
	Status  string `json:"status"`
	Code    string `json:"code,omitempty"`
	Summary string `json:"summary,omitempty"`
	Output  any    `json:"output,omitempty"`
	// OutputPath is the file that has the output instead, if that is too large to repeat for each item of a for_each.
	OutputPath string `json:"output_path,omitempty"`
	// Proof is what the runner's own checks showed about the node's change, one thing a line.
	Proof []string `json:"proof,omitempty"`
	// Evidence has the items that the node listed, in order, then its other files. Paths are copies under Deps.
	Evidence []Evidence      `json:"evidence,omitempty"`
	Reply    json.RawMessage `json:"reply,omitempty"`
}

// Failure is why the attempt before this one failed.
type Failure struct {
	Code    string `json:"code"`
	Summary string `json:"summary"`
	// Output is the end of what the command or the failing check printed.
	Output string `json:"output,omitempty"`
	// Patch is the path of the change that was refused.
	Patch string `json:"patch,omitempty"`
}

// Unfinished is what an earlier attempt has left of the work.
type Unfinished struct {
	// Patch is the path of its change, if it made one. Restored is set if that is in the worktree again.
	Patch    string `json:"patch,omitempty"`
	Restored bool   `json:"restored,omitempty"`
	// Artifacts is its folder of them, which commands cannot see. On a worker it is empty.
	Artifacts string `json:"artifacts,omitempty"`
}

// Correction is what a person supplied to get a stuck agent going.
type Correction struct {
	BlockerReport string `json:"blocker_report,omitempty"`
	SearchReceipt string `json:"search_receipt,omitempty"`
}

// Paths is where an attempt works. All are absolute.
type Paths struct {
	Work string `json:"work"`
	// Artifacts starts empty, and what is left in it becomes evidence.
	Artifacts string `json:"artifacts"`
	Deps      string `json:"deps"`
	// Scratch is removed after the attempt.
	Scratch  string `json:"scratch"`
	Contract string `json:"contract"`
	// Run is the run's folder, which confined commands cannot see. On a worker it is empty.
	Run string `json:"run"`
	// WorkOrder is this order as a JSON file, with secrets masked.
	WorkOrder string `json:"work_order"`
}
