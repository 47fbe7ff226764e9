// Package task writes the contract for one task in words: an agent, proof by test, and perhaps a review.
package task

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue/backlog/rows"
)

// Variable is the contract's variable for the task, and NoReviewer the preset that asks for no review.
const (
	Variable   = rows.Task
	NoReviewer = "none"
)

// The nodes that the choices are about.
const workNode, reviewNode = "work", "review"

const template = `# How "tau-run do" works on this project, and what "tau-run prove" runs.
dag_id = "task"

variable "task" {
  description = "What is to be done, in words."
}

goal {
  summary = var.task
}

target {
  path = ".."
}

node "work" {
  executor     = "agent"
  mutates      = true
  idempotent   = true
  max_attempts = 3

  config {
  }

  check "tests" {
    run             = ""
    fails_before    = true
    already_failing = "excuse"
  }
}
`

const reviewTemplate = `
node "review" {
  executor     = "agent"
  depends_on   = ["work"]
  idempotent   = true
  max_attempts = 3

  config {
    task = "Review the change. Does it do what the goal asks, and do its tests really test that?"
  }
}

edge {
  from = "review"
  to   = "work"
  when = result.status == "REVISE"
}
`

// Choices is what a command says about a task's contract. What it leaves out is in the project's file, or is detected.
type Choices struct {
	Agent, Reviewer string
	Test            string
	// Setup is nil unless it is given, and "" for none.
	Setup        *string
	NoRegression bool
	// runsOnBase is set for a test command that nobody has confirmed.
	runsOnBase bool
}

// apply writes the choices into a contract's source.
func (c Choices) apply(path string, source []byte) ([]byte, error) {
	file, err := parse(path, source)
	if err != nil {
		return nil, err
	}
	if c.Reviewer != "" && c.Reviewer != NoReviewer && find(file.Body(), "node "+reviewNode) == nil {
		return c.apply(path, append(slices.Clone(source), reviewTemplate...))
	}
	e := editor{root: file.Body()}
	if c.Agent != "" {
		e.in("node "+workNode, "config").SetAttributeValue("preset", cty.StringVal(c.Agent))
	}
	if c.Reviewer == NoReviewer {
		e.removeReview()
	} else if c.Reviewer != "" {
		e.in("node "+reviewNode, "config").SetAttributeValue("preset", cty.StringVal(c.Reviewer))
	}
	if c.Setup != nil && *c.Setup == "" {
		e.in("target").RemoveAttribute("setup")
	} else if c.Setup != nil {
		e.in("target").SetAttributeValue("setup", cty.StringVal(*c.Setup))
	}
	if c.Test != "" {
		check := e.in("node "+workNode, "check tests")
		check.SetAttributeValue("run", cty.StringVal(c.Test))
		check.RemoveAttribute("runs_on_base")
		if c.runsOnBase {
			check.SetAttributeValue("runs_on_base", cty.True)
		}
	}
	if c.NoRegression {
		e.in("node "+workNode, "check tests").SetAttributeValue("fails_before", cty.False)
	}
	if e.missing != "" {
		return nil, problem.New(problem.Invalid, "usage", "edit the file, and leave the option out", "%s has no %s to set that in", path, e.missing)
	}
	return hclwrite.Format(file.Bytes()), nil
}

func parse(path string, source []byte) (*hclwrite.File, error) {
	if d := document.Parse(path, source); d.Root == nil {
		return nil, d.Diagnostics
	}
	text, err := document.Text(source)
	if err != nil {
		return nil, err
	}
	file, mistakes := hclwrite.ParseConfig(text, path, hcl.InitialPos)
	if mistakes.HasErrors() {
		return nil, mistakes
	}
	return file, nil
}

// editor remembers the first block that it was asked for and did not find.
type editor struct {
	root    *hclwrite.Body
	missing string
}

// find returns the block with a type and perhaps a label, as in "node work", or nil.
func find(body *hclwrite.Body, name string) *hclwrite.Block {
	words := strings.Fields(name)
	return body.FirstMatchingBlock(words[0], words[1:])
}

func (e *editor) in(names ...string) *hclwrite.Body {
	body := e.root
	for _, name := range names {
		block := find(body, name)
		if block == nil {
			e.missing = cmp.Or(e.missing, name)
			return hclwrite.NewEmptyFile().Body()
		}
		body = block.Body()
	}
	return body
}

func (e *editor) removeReview() {
	for _, block := range e.root.Blocks() {
		from := block.Body().GetAttribute("from")
		isItsEdge := from != nil && strings.TrimSpace(string(from.Expr().BuildTokens(nil).Bytes())) == strconv.Quote(reviewNode)
		if isItsEdge || block.Type() == "node" && slices.Equal(block.Labels(), []string{reviewNode}) {
			e.root.RemoveBlock(block)
		}
	}
}
