package contract

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
)

const genericTimeoutSeconds = 60

type genericSpec struct {
	document.Source
	EditorSchema   string         `json:"$schema"`
	Schema         string         `json:"schema" is:"required,oneof=tau.generic_dag_spec.v1"`
	RunID          string         `json:"run_id" is:"required" doc:"Names the run, which running the file again continues."`
	RunDir         string         `json:"run_dir" is:"required" doc:"The run's folder, where commands start."`
	Nodes          []genericNode  `json:"nodes" is:"required"`
	Goal           map[string]any `json:"goal"`
	GoalHash       string         `json:"goal_hash" doc:"Receipts must repeat it."`
	MaxConcurrency int            `json:"max_concurrency" is:"min=1" doc:"Default 1."`
	Limits         Limits         `json:"limits"`
	Budget         genericBudget  `json:"budget"`
	CostBudget     genericBudget  `json:"cost_budget"`
	EventsJSONL    string         `json:"events_jsonl" doc:"A link to the journal is put here."`
	Workflow       any            `json:"workflow"`
	Extensions     map[string]any `json:"extensions"`
}

func (*genericSpec) UnsupportedKeys() []string {
	return []string{"execution_profile", "execution_profile_policy", "data_boundary"}
}

type genericBudget struct {
	Estimated    float64 `json:"estimated_cost_usd" is:"positive"`
	MaxEstimated float64 `json:"max_estimated_cost_usd" is:"positive"`
}

type genericNode struct {
	document.Source
	ID             string         `json:"node_id" is:"required"`
	Role           string         `json:"role"`
	Command        []string       `json:"command"`
	Skill          *skill         `json:"skill" doc:"In place of command."`
	ReceiptPath    string         `json:"receipt_path" is:"required" doc:"Where the command writes its tau.generic_dag_node_receipt.v1."`
	WorkOrderPath  string         `json:"work_order_path" doc:"A file whose digest the receipt must repeat."`
	DependsOn      []string       `json:"depends_on"`
	ContextFrom    []string       `json:"accepted_context_from" doc:"Default all of depends_on."`
	MaxAttempts    int            `json:"max_attempts" is:"min=1"`
	TimeoutSeconds float64        `json:"timeout_seconds" is:"positive" doc:"Default 60."`
	Extensions     map[string]any `json:"extensions"`
}

func (*genericNode) UnsupportedKeys() []string {
	return []string{"browser", "tau_agent", "transaction"}
}

// GenericNode is what Tau's receipt-file protocol needs beyond a command.
type GenericNode struct {
	Role            string     `json:"role,omitempty"`
	ReceiptPath     string     `json:"receipt_path"`
	WorkOrderPath   string     `json:"work_order_path,omitempty"`
	WorkOrderSHA256 digest.Sum `json:"work_order_sha256,omitzero"`
	ContextFrom     []string   `json:"context_from,omitempty"`
	// GoalHash is empty when the spec has none for receipts to repeat.
	GoalHash string `json:"goal_hash,omitempty"`
	// OutputDir and InputSHA256 are a skill node's. The digest is empty while there is no such file.
	OutputDir   string     `json:"output_dir,omitempty"`
	InputSHA256 digest.Sum `json:"input_sha256,omitzero"`
}

// Identity changes when an edit to a generic spec makes the node's result stale.
func (n *Node) Identity() string {
	same := *n
	same.Role = ""
	same.TimeoutSeconds = 0
	same.MaxAttempts = 0
	same.Extensions = nil
	if n.Generic != nil && n.Generic.OutputDir != "" {
		same.Generic = new(*n.Generic)
		same.Config = lastingConfig(n.Config)
		same.Traits = Traits{}
		same.Generic.InputSHA256 = digest.Sum{}
	}
	return digest.Of([]byte(jsonText(same))).String()
}

func (l *loader) lowerGeneric() {
	var spec genericSpec
	l.Decode(l.Root, &spec)
	l.c = &Contract{
		Source: spec.Source,
		Schema: SchemaGeneric,
		ID:     spec.RunID,
		Limits: spec.Limits,
		Goal:   l.genericGoal(spec),
	}
	l.c.Limits.MaxConcurrency = cmp.Or(spec.MaxConcurrency, spec.Limits.MaxConcurrency, 1)
	l.c.Limits.MaxCostUSD = cmp.Or(spec.Limits.MaxCostUSD, spec.Budget.MaxEstimated, spec.Budget.Estimated,
		spec.CostBudget.MaxEstimated, spec.CostBudget.Estimated)
	l.checkID(spec.At("run_id"), spec.RunID)
	l.checkRoot()

	written := func(path string) string {
		if l.Loose && !filepath.IsAbs(path) {
			return filepath.Join(l.SpecsDir, spec.RunID, path)
		}
		return l.resolve(path)
	}
	l.bound.RunDir = written(spec.RunDir)
	l.bound.EventsLink = spec.EventsJSONL
	if spec.EventsJSONL != "" && !filepath.IsAbs(spec.EventsJSONL) {
		l.bound.EventsLink = filepath.Join(l.bound.RunDir, spec.EventsJSONL)
	}
	receipts := map[string]string{}
	for _, g := range spec.Nodes {
		n := l.lowerGenericNode(g)
		n.Generic.ReceiptPath = written(g.ReceiptPath)
		n.Generic.GoalHash = l.c.Goal.Hash
		switch {
		case g.Has("command") == g.Has("skill") || g.Has("command") && isBlank(g.Raw("command")):
			l.Error(g.At("command"), "missing_key", fmt.Sprintf("node %q needs either a command or a skill", g.ID), "Give it one of them.")
		case g.Skill != nil:
			l.lowerSkill(n, g.Skill, written)
		}
		if other, shared := receipts[n.Generic.ReceiptPath]; shared && g.ReceiptPath != "" {
			l.Error(g.At("receipt_path"), "invalid_value", fmt.Sprintf("node %q has the same receipt_path", other), "Give each node its own.")
		}
		receipts[n.Generic.ReceiptPath] = g.ID
		l.c.Nodes = append(l.c.Nodes, n)
	}
}

func (l *loader) lowerGenericNode(g genericNode) *Node {
	n := &Node{
		Source:         g.Source,
		ID:             g.ID,
		Executor:       Local,
		Command:        g.Command,
		DependsOn:      g.DependsOn,
		MaxAttempts:    g.MaxAttempts,
		TimeoutSeconds: cmp.Or(g.TimeoutSeconds, l.c.Limits.DefaultTimeoutSeconds, genericTimeoutSeconds),
		Extensions:     g.Extensions,
		Generic:        &GenericNode{Role: g.Role, ContextFrom: g.DependsOn},
	}
	if g.Has("accepted_context_from") {
		n.Generic.ContextFrom = g.ContextFrom
	}
	for i, id := range g.ContextFrom {
		if !slices.Contains(g.DependsOn, id) {
			l.Error(g.ItemAt("accepted_context_from", i), "unknown_node", fmt.Sprintf("%q is not in depends_on", id), "Add it there.")
		}
	}
	if g.WorkOrderPath != "" && !l.NoFiles {
		n.Generic.WorkOrderPath = l.resolve(g.WorkOrderPath)
		var err error
		if n.Generic.WorkOrderSHA256, err = digest.OfFile(n.Generic.WorkOrderPath); err != nil {
			l.Error(g.At("work_order_path"), "file_missing", fmt.Sprintf("cannot read the work order: %v", err), relativePaths)
		}
	}
	return n
}

func (l *loader) genericGoal(spec genericSpec) Goal {
	if spec.Goal["goal_hash"] == nil && spec.Goal["goal_id"] == nil {
		statement, _ := spec.Goal["statement"].(string)
		return Goal{Hash: spec.GoalHash, Summary: statement, Version: spec.Goal["version"]}
	}
	var goal Goal
	l.Decode(spec.Raw("goal"), &goal)
	if computed := goal.ComputeHash(); goal.Hash != computed || cmp.Or(spec.GoalHash, computed) != computed {
		l.Error(goal.At("goal_hash"), "goal_hash_mismatch", "goal_hash is not the digest of this goal",
			"If the goal is as you want it, write "+computed+".")
	}
	return goal
}
