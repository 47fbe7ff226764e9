// Package edit makes the next version of a contract's source, and leaves the rest as it was written.
package edit

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
)

// GoalChange is a tau.human_goal_change.v1.
type GoalChange struct {
	document.Source
	Schema string `json:"schema" is:"required,oneof=tau.human_goal_change.v1"`
	Goal   struct {
		Hash    string         `json:"goal_hash" is:"required" doc:"The hash of the goal that is being replaced."`
		Ignored map[string]any `json:"ignored" is:"rest"`
	} `json:"goal" is:"required"`
	From    string `json:"previous_subagent" is:"required,oneof=human" doc:"Only a person can change a goal."`
	NewGoal struct {
		Text            string   `json:"text" is:"required"`
		SuccessCriteria []string `json:"success_criteria"`
		Constraints     []string `json:"constraints"`
		NonGoals        []string `json:"non_goals"`
	} `json:"new_goal" is:"required"`
	Ignored map[string]any `json:"ignored" is:"rest"`
}

// NextGoal reads a goal change, and returns the version of the contract's goal that it makes.
func NextGoal(c *contract.Contract, d *document.Document, runID string) (contract.Goal, contract.Diagnostics) {
	var change GoalChange
	if d.Root != nil {
		d.Decode(d.Root, &change)
	}
	if change.Goal.Hash != "" && change.Goal.Hash != c.Goal.Hash {
		d.Error(change.At("goal"), "goal_hash_mismatch", "the change does not cite the run's goal", "The run's goal_hash is "+c.Goal.Hash+".")
	}
	asked := change.NewGoal
	goal := contract.Goal{
		ID:          c.Goal.ID,
		Summary:     asked.Text,
		Constraints: asked.Constraints,
		NonGoals:    asked.NonGoals,
		Replaces:    &contract.Replaced{GoalHash: c.Goal.Hash, RunID: runID},
	}
	if len(asked.SuccessCriteria) > 0 {
		goal.CompletionCriteria = asked.SuccessCriteria
	}
	was := fmt.Sprint(c.Goal.Version)
	stem := strings.TrimRight(was, "0123456789")
	number, err := strconv.Atoi(was[len(stem):])
	if err != nil {
		stem = was + "."
		number = 1
	}
	goal.Version = stem + strconv.Itoa(number+1)
	if stem == "" {
		goal.Version = json.Number(strconv.Itoa(number + 1))
	}
	goal.Hash = goal.ComputeHash()
	return goal, d.Diagnostics
}

// WithGoal returns the contract's source with another goal, and the rest as it was written.
func WithGoal(c *contract.Contract, source []byte, goal contract.Goal) ([]byte, error) {
	keys := map[string]any{"goal": contract.Fields(goal)}
	if suffix := fmt.Sprintf("-v%v", goal.Version); c.Generic() {
		keys["goal_hash"] = goal.Hash
		keys["run_id"] = c.ID + suffix
		keys["run_dir"] = c.Bound.RunDir + suffix
	}
	return withKeys(c, source, keys)
}
