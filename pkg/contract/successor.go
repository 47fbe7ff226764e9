package contract

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"go.yaml.in/yaml/v3"

	"github.com/tau-run/tau-run/internal/document"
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
func (c *Contract) NextGoal(d *document.Document, runID string) (Goal, Diagnostics) {
	var change GoalChange
	if d.Root != nil {
		d.Decode(d.Root, &change)
	}
	if change.Goal.Hash != "" && change.Goal.Hash != c.Goal.Hash {
		d.Error(change.At("goal"), "goal_hash_mismatch", "the change does not cite the run's goal", "The run's goal_hash is "+c.Goal.Hash+".")
	}
	asked := change.NewGoal
	goal := Goal{ID: c.Goal.ID, Summary: asked.Text, Constraints: asked.Constraints, NonGoals: asked.NonGoals, Replaces: &Replaced{c.Goal.Hash, runID}}
	if len(asked.SuccessCriteria) > 0 {
		goal.CompletionCriteria = asked.SuccessCriteria
	}
	was := fmt.Sprint(c.Goal.Version)
	stem := strings.TrimRight(was, "0123456789")
	number, err := strconv.Atoi(was[len(stem):])
	if err != nil {
		stem, number = was+".", 1
	}
	if goal.Version = stem + strconv.Itoa(number+1); stem == "" {
		goal.Version = json.Number(strconv.Itoa(number + 1))
	}
	goal.Hash = goal.ComputeHash()
	return goal, d.Diagnostics
}

// WithGoal returns the contract's source with another goal, and the rest as it was written.
func (c *Contract) WithGoal(source []byte, goal Goal) ([]byte, error) {
	keys := map[string]any{"goal": Fields(goal)}
	if suffix := fmt.Sprintf("-v%v", goal.Version); c.Generic() {
		keys["goal_hash"], keys["run_id"], keys["run_dir"] = goal.Hash, c.ID+suffix, c.Bound.RunDir+suffix
	}
	return c.withKeys(source, keys)
}

// NextPath names a file for a later version: its own name with one mark in place of another. Beside the
// old one its relative paths still hold, but in an inbox it would run unread, so there it goes to the run's folder.
func (c *Contract) NextPath(runDir, oldMark, mark string) string {
	extension, beside := filepath.Ext(c.Bound.Path), c.Bound.Dir
	if c.Bound.Loose {
		beside = runDir
	}
	stem := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(c.Bound.Path), extension), oldMark)
	return filepath.Join(beside, strings.ReplaceAll(stem+mark+extension, "/", "-"))
}

func (c *Contract) withKeys(source []byte, keys map[string]any) ([]byte, error) {
	text, err := document.Text(source)
	if err != nil {
		return nil, err
	}
	switch strings.ToLower(filepath.Ext(c.Bound.Path)) {
	case ".hcl":
		return setInHCL(append(text, '\n'), keys)
	case ".json":
		return setInJSON(text, keys)
	}
	return setInYAML(text, keys)
}

func setInHCL(text []byte, keys map[string]any) ([]byte, error) {
	file, diags := hclwrite.ParseConfig(text, "", hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		block := file.Body().FirstMatchingBlock(key, nil)
		if block == nil {
			file.Body().SetAttributeValue(key, toCty(keys[key], nil))
			continue
		}
		body, fields := block.Body(), keys[key].(map[string]any)
		for name := range body.Attributes() {
			body.RemoveAttribute(name)
		}
		body.Clear()
		body.AppendNewline()
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			body.SetAttributeValue(name, toCty(fields[name], nil))
		}
	}
	return append(bytes.TrimSpace(file.Bytes()), '\n'), nil
}

func setInJSON(text []byte, keys map[string]any) ([]byte, error) {
	var all map[string]any
	if err := document.UnmarshalJSON(text, &all); err != nil {
		return nil, err
	}
	maps.Copy(all, keys)
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(all)
	return out.Bytes(), err
}

func setInYAML(text []byte, keys map[string]any) ([]byte, error) {
	var file yaml.Node
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, err
	}
	root := file.Content[0]
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		var value yaml.Node
		if err := yaml.Unmarshal([]byte(jsonText(keys[key])), &value); err != nil {
			return nil, err
		}
		value.Content[0].Style &^= yaml.FlowStyle
		i := 0
		for i < len(root.Content) && root.Content[i].Value != key {
			i += 2
		}
		if i == len(root.Content) {
			root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, nil)
		}
		root.Content[i+1] = value.Content[0]
	}
	return yaml.Marshal(&file)
}
