// Package receipt derives what people read from a run's journal, signs it, and verifies it.
package receipt

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
)

// Name is the receipt's file in a run's folder.
const Name = "dag-receipt.json"

// Receipt says how a run stands, and what that does and does not prove.
type Receipt struct {
	Schema  string        `json:"schema"`
	OK      bool          `json:"ok"`
	Status  engine.Status `json:"status"`
	Verdict string        `json:"verdict"`

	RunID          string     `json:"run_id"`
	RunDir         string     `json:"run_dir"`
	DagID          string     `json:"dag_id"`
	Goal           string     `json:"goal,omitempty"`
	ActiveGoalHash string     `json:"active_goal_hash"`
	ContractPath   string     `json:"contract_path"`
	ContractSHA256 digest.Sum `json:"contract_sha256"`
	StartedAt      time.Time  `json:"started_at"`
	UpdatedAt      time.Time  `json:"updated_at"`

	Vars map[string]any `json:"vars,omitempty"`
	Row  *engine.Row    `json:"row,omitempty"`
	// Revises has the runs that this one replaces once it has passed.
	Revises []string `json:"revises,omitempty"`
	// Branch is set from the first accepted commit on.
	Branch string  `json:"branch,omitempty"`
	Target *Target `json:"target,omitempty"`
	// Tests is what the checks of the run's changes have shown.
	Tests *engine.Tests `json:"tests,omitempty"`
	// Outdated names the checks, reviews and approvals that were for an earlier commit than the final one.
	Outdated []string `json:"outdated,omitempty"`

	Mocked       bool           `json:"mocked"`
	Live         bool           `json:"live"`
	ProviderLive bool           `json:"provider_live"`
	Usage        engine.Usage   `json:"usage"`
	NodeAttempts map[string]int `json:"node_attempts"`
	Nodes        []Node         `json:"nodes"`

	Plugins       []engine.Plugin   `json:"plugins,omitempty"`
	FinalChecks   []engine.CheckRun `json:"final_checks,omitempty"`
	GoalProposals []Proposal        `json:"goal_proposals,omitempty"`
	Expansions    []Expansion       `json:"expansion_proposals,omitempty"`
	Successor     *engine.Successor `json:"successor,omitempty"`
	Alerts        []Alert           `json:"alerts"`
	ProofScope    ProofScope        `json:"proof_scope"`

	Journal journal.Head `json:"journal"`
	// PublicKey and Signature are set once the run has stopped. Signature must stay last.
	PublicKey string `json:"public_key,omitempty"`
	Signature string `json:"signature,omitempty"`

	// sealed is the signed text, which is printed as it is.
	sealed []byte
}

// Target is the repository, and how far the run has taken it.
type Target struct {
	Path     string          `json:"path"`
	Base     string          `json:"base"`
	Tip      string          `json:"tip"`
	Diffstat engine.Diffstat `json:"diffstat"`
	// Onto is the branch that the run started from.
	Onto string `json:"onto,omitempty"`
}

// Node is how one node stands.
type Node struct {
	ID             string            `json:"node_id"`
	Status         engine.Status     `json:"status"`
	AttemptCount   int               `json:"attempt_count"`
	Code           engine.Code       `json:"code,omitempty"`
	Summary        string            `json:"summary,omitempty"`
	AcceptedOutput any               `json:"accepted_output"`
	Evidence       []engine.Evidence `json:"evidence"`
	ReusedFrom     string            `json:"reused_from,omitempty"`
	Workers        []string          `json:"workers,omitempty"`
	// FallbackSeat is set if one made the node's last attempt.
	FallbackSeat string            `json:"fallback_seat,omitempty"`
	Confined     bool              `json:"confined,omitempty"`
	Isolation    string            `json:"isolation,omitempty"`
	Usage        *engine.Usage     `json:"usage,omitempty"`
	Changes      []*engine.Change  `json:"changes,omitempty"`
	Checks       []engine.CheckRun `json:"checks,omitempty"`
	FailedItems  []int             `json:"failed_items,omitempty"`
	Decision     *engine.Decision  `json:"decision,omitempty"`
	// Questions is what a person must decide about the node's change.
	Questions []engine.Question `json:"questions,omitempty"`
	// Binding is what the decision that the node waits for will be bound to.
	Binding string `json:"binding,omitempty"`
}

// Proposal is another goal that a node asked for.
type Proposal struct {
	Node    string `json:"node"`
	Attempt int    `json:"attempt"`
	Goal    any    `json:"goal"`
}

// Expansion is more work that a node asked for. It is a signal, and changes nothing.
type Expansion struct {
	Node     string `json:"node"`
	Attempt  int    `json:"attempt"`
	Proposal any    `json:"proposal"`
}

// Alert is a reason why the run has not passed, with what to type next.
type Alert struct {
	engine.Alert
	Next string `json:"next"`
}

// Of derives a run's receipt. alive says whether a runner holds its lock.
func Of(run *engine.Run, head journal.Head, dir string, alive bool) *Receipt {
	c := run.Contract
	r := &Receipt{
		Schema:         "tau.dag_receipt.v1",
		Status:         run.Status(),
		RunID:          run.ID,
		RunDir:         dir,
		DagID:          c.ID,
		Goal:           c.Goal.Summary,
		ActiveGoalHash: c.Goal.Hash,
		ContractPath:   c.Bound.Path,
		ContractSHA256: c.Bound.SHA256,
		Vars:           c.Bound.Vars,
		StartedAt:      run.Started,
		UpdatedAt:      run.Now,
		Usage:          run.Usage(),
		NodeAttempts:   map[string]int{},
		FinalChecks:    run.FinalChecks,
		Successor:      run.Successor,
		Alerts:         []Alert{},
		Journal:        head,
		Row:            run.Row,
	}
	if run.Revision != nil {
		r.Revises = run.Revision.Of
	}
	alerts := run.Alerts()
	switch {
	case run.Stopped():
	case alive:
		r.Status = engine.Running
	case r.Status != engine.Interrupted:
		r.Status = engine.Interrupted
		alerts = slices.Insert(alerts, 0, engine.RunnerGone)
	}
	r.OK = r.Status == engine.Pass
	r.Verdict = string(r.Status)
	if len(alerts) > 0 && r.Status != engine.Running {
		r.Verdict = strings.ToUpper(string(alerts[0].Code))
	}
	for _, alert := range alerts {
		r.Alerts = append(r.Alerts, Alert{alert, next(run, dir, alert)})
	}
	if pin := run.Target; pin != nil {
		r.Target = &Target{Path: pin.Path, Base: pin.Commit, Tip: run.OwnTip(), Onto: pin.Onto}
		if r.HasChange() {
			r.Branch = pin.Branch
		}
	}
	r.addNodes(run)
	r.addAttempts(run)
	r.addSearches(run)
	r.addTests(run)
	r.addOutdated(run)
	r.ProofScope = proofScope(run, r)
	return r
}

func (r *Receipt) addNodes(run *engine.Run) {
	for _, n := range run.Nodes {
		node := Node{
			ID:           n.ID,
			Status:       run.NodeStatus(n),
			AttemptCount: n.Attempts(),
			Evidence:     []engine.Evidence{},
			Decision:     n.Decision,
		}
		if node.Status == engine.Running && r.Status == engine.Interrupted {
			node.Status = engine.Interrupted
		}
		if result := n.Result; result != nil {
			node.Summary = result.Summary
			node.Evidence = append(node.Evidence, result.Evidence...)
			if result.Status == engine.Pass {
				node.AcceptedOutput = result.Output
			} else {
				node.Code = result.Reason()
			}
		}
		for _, t := range n.Tasks() {
			if t.Latest == nil || t.Latest.Result == nil {
				continue
			}
			if len(t.Questions()) > 0 {
				node.Questions, node.Binding = t.Questions(), run.ChangeBinding(t)
			}
			if n.Result != nil || len(t.Questions()) > 0 {
				node.Checks = append(node.Checks, t.Latest.Result.Checks...)
			}
			node.Decision = cmp.Or(t.Latest.Decision, node.Decision)
		}
		for _, t := range n.FailedItems() {
			node.FailedItems = append(node.FailedItems, *t.Item)
		}
		if n.IsGate() && node.Status == engine.Waiting {
			node.Binding = run.Binding(n)
		}
		r.Nodes = append(r.Nodes, node)
		if n.Works() {
			r.NodeAttempts[n.ID] = node.AttemptCount
		}
	}
}

func (r *Receipt) addAttempts(run *engine.Run) {
	unconfined := map[*Node]bool{}
	unpriced := map[*Node]bool{}
	for _, a := range run.History {
		n := run.Node(a.Task.Node.ID)
		if n == nil {
			continue // An edit to a generic spec removed it.
		}
		node := &r.Nodes[n.Index]
		if a.Usage != (engine.Usage{}) {
			unpriced[node] = unpriced[node] || a.Usage.CostUSD == nil
			node.addUsage(a.Usage, unpriced[node])
		}
		if a.Result == nil {
			continue
		}
		r.Mocked = r.Mocked || a.Result.Mocked
		r.Live = r.Live || !a.Result.Mocked
		r.ProviderLive = r.ProviderLive || a.Result.ProviderLive
		unconfined[node] = unconfined[node] || !a.Result.Confined
		node.Confined = !unconfined[node]
		node.Isolation = a.Result.Isolation
		node.FallbackSeat = a.Fallback
		if worker := a.Result.Worker; worker != "" && !slices.Contains(node.Workers, worker) {
			node.Workers = append(node.Workers, worker)
		}
		r.addPlugin(a.Result.Plugin)
		if a.Result.ProposedGoal != nil {
			r.GoalProposals = append(r.GoalProposals, Proposal{n.ID, a.Number, a.Result.ProposedGoal})
		}
		node.ReusedFrom = a.Result.ReusedFrom
		if output, _ := a.Result.Output.(map[string]any); output["expansion_proposal"] != nil && a.Result.ReusedFrom == "" && !a.Result.Refused &&
			!a.Void {
			r.Expansions = append(r.Expansions, Expansion{n.ID, a.Number, output["expansion_proposal"]})
		}
		if a.Result.Change == nil {
			continue
		}
		change := *a.Result.Change
		node.Changes = append(node.Changes, &change)
		if a.Commit() == "" {
			change.Commit = ""
		} else if change.Commit == run.Tip { // Locked nodes need not land in the order in which they start.
			r.Target.Diffstat = *a.Result.Total
		}
	}
}

func (r *Receipt) addSearches(run *engine.Run) {
	for _, search := range run.Searches {
		if search.Result != nil {
			r.addPlugin(search.Result.Plugin)
		}
	}
}

func (r *Receipt) addPlugin(plugin *engine.Plugin) {
	if plugin != nil && !slices.Contains(r.Plugins, *plugin) {
		r.Plugins = append(r.Plugins, *plugin)
	}
}

func (n *Node) addUsage(more engine.Usage, unpriced bool) {
	if n.Usage == nil {
		n.Usage = &engine.Usage{}
	}
	n.Usage.InputTokens += more.InputTokens
	n.Usage.OutputTokens += more.OutputTokens
	n.Usage.CostUSD = new(engine.RoundCost(n.Usage.Cost() + more.Cost()))
	if unpriced {
		n.Usage.CostUSD = nil
	}
}

// HasChange reports whether the run has accepted a commit. One that it did not make itself is on no branch of the run's.
func (r *Receipt) HasChange() bool { return r.Target != nil && r.Target.Tip != r.Target.Base }

// AwaitsDecision reports whether the run waits for an approval or a rejection.
func (r *Receipt) AwaitsDecision() bool {
	return slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Binding != "" })
}

// Reason says why the run has not passed, or is "".
func (r *Receipt) Reason() string {
	if len(r.Alerts) == 0 {
		return ""
	}
	return r.Alerts[0].Message
}

// Has reports whether the receipt has an alert with the code.
func (r *Receipt) Has(code engine.Code) bool {
	return slices.ContainsFunc(r.Alerts, func(a Alert) bool { return a.Code == code })
}

// ExitCode is what a command that ran the run exits with.
func (r *Receipt) ExitCode() int {
	switch r.Status {
	case engine.Pass:
		return problem.Passed
	case engine.Waiting, engine.Running:
		return problem.NotReady
	case engine.Interrupted:
		return problem.Interrupted
	}
	return problem.Blocked
}
