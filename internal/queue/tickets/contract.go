package tickets

import (
	"errors"
	"maps"
	"slices"

	"github.com/tau-run/tau-run/internal/base/githubapi"
	"github.com/tau-run/tau-run/pkg/contract"
)

// promptKeys is where a model's config may take an issue's text.
var promptKeys = []string{"task", "prompt", "instruction"}

func (d *Desk) read(issue githubapi.Item) (*contract.Contract, error) {
	options := d.Runner.ContractOptions()
	options.Vars = map[string]any{}
	maps.Copy(options.Vars, d.Vars)
	options.Vars["issue"] = contract.Fields(map[string]any{
		"number": issue.Number,
		"url":    issue.URL,
		"title":  issue.Title,
		"body":   issue.Body,
	})
	c, found := contract.Load(d.Contract, options)
	if c == nil {
		return nil, found
	}
	return c, nil
}

// load reads the repair contract for an issue. Read with other text, it must differ only in what is said to agents.
func (d *Desk) load(issue githubapi.Item) (*contract.Contract, error) {
	c, err := d.read(issue)
	if err != nil {
		return nil, err
	}
	issue.Title = "other title"
	issue.Body = "other body"
	other, err := d.read(issue)
	switch {
	case err != nil || !contract.SameJSON(skeleton(c), skeleton(other)):
		return nil, errors.New("the contract lets an issue's text into more than its goal, contexts, inputs and prompts")
	case c.Generic() || !slices.ContainsFunc(c.Nodes, func(n *contract.Node) bool { return len(n.Checks) > 0 }):
		return nil, errors.New("the contract has no check, so nothing could prove a repair")
	}
	return c, nil
}

func skeleton(c *contract.Contract) map[string]any {
	whole := *c
	whole.Goal = contract.Goal{}
	whole.Bound = contract.Bound{}
	whole.Context = nil
	whole.Nodes = nil
	for _, n := range c.Nodes {
		bare := *n
		bare.Context = nil
		bare.Config = maps.Clone(n.Config)
		maps.DeleteFunc(bare.Config, func(key string, _ any) bool { return n.Traits.Model && slices.Contains(promptKeys, key) })
		whole.Nodes = append(whole.Nodes, &bare)
	}
	return contract.Fields(whole)
}
