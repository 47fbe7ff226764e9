package lane

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/redact"
	"github.com/tau-run/tau-run/internal/github/gate"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/plugins/github"
)

// Projection is Tau's description of what should appear on GitHub.
type Projection struct {
	document.Source
	OK     bool `json:"ok" is:"required"`
	Target struct {
		Repo   string `json:"repo" is:"required"`
		Target string `json:"target" is:"required,scalars" doc:"issue#47, or new."`
	} `json:"target" is:"required"`
	Title   string `json:"title"`
	Comment struct {
		Body string `json:"body"`
	} `json:"comment"`
	Labels struct {
		Add    []string `json:"add"`
		Remove []string `json:"remove"`
	} `json:"labels"`
	Ignored map[string]any `json:"ignored" is:"rest"`
}

var issueTarget = lazy.Regexp(`^(?:(?:issue|pr)?#)?([1-9]\d{0,8})$`)

// ReadProjection gives the gate's steps for a projection.
func ReadProjection(path string) (repo string, steps []gate.Step, err error) {
	var p Projection
	d := document.Read(path)
	if err := decode(d, &p); err != nil {
		return "", nil, err
	}
	if match := issueTarget.FindStringSubmatch(p.Target.Target); match != nil {
		number, _ := strconv.Atoi(match[1])
		if strings.TrimSpace(p.Comment.Body) != "" {
			steps = append(steps, gate.Step{"action": github.Comment, "issue": number, "body": p.Comment.Body})
		}
		if len(p.Labels.Add)+len(p.Labels.Remove) > 0 {
			steps = append(steps, gate.Step{
				"action":        github.Label,
				"issue":         number,
				"add_labels":    p.Labels.Add,
				"remove_labels": p.Labels.Remove,
			})
		}
	} else if first, _, _ := strings.Cut(strings.TrimSpace(p.Comment.Body), "\n"); p.Target.Target == "new" {
		steps = []gate.Step{{
			"action":     github.CreateIssue,
			"title":      cmp.Or(p.Title, fmt.Sprintf("%.200s", strings.TrimLeft(redact.Text(first), "# "))),
			"body":       p.Comment.Body,
			"add_labels": p.Labels.Add,
		}}
	}
	if !p.OK || steps == nil {
		d.Error(
			p.At("target"),
			"invalid_value",
			"the projection is not ok, or asks for nothing",
			"Give it ok: true, a target such as issue#47 or new, and a comment or labels.",
		)
		return "", nil, d.Diagnostics
	}
	return p.Target.Repo, steps, nil
}

// Redact writes a copy of any JSON document without its tokens and local paths.
func Redact(path, out string) (*Receipt, error) {
	var content map[string]any
	if err := decode(document.Read(path), &content); err != nil {
		return nil, err
	}
	r := newReceipt("tau.github_projection_redaction_receipt.v1")
	r.bind("projection", path)
	err := durable.WriteJSON(out, redact.Value(content))
	r.bind("redacted", out)
	r.Summary = "the redacted copy is " + out
	return r, err
}

// PolicyCheck says whether a policy file, or else that of the settings, allows a projection.
func PolicyCheck(run *runner.Runner, path, policyPath string) (*Receipt, error) {
	repo, steps, err := ReadProjection(path)
	if err != nil {
		return nil, err
	}
	r := newReceipt("tau.github_apply_policy_receipt.v1")
	r.bind("projection", path)
	account, err := gate.Account(run)
	r.bind("policy", cmp.Or(policyPath, run.Settings.Path))
	if policyPath != "" {
		account.Policy = github.Policy{}
		err = decode(document.Read(policyPath), &account.Policy)
	}
	for _, step := range steps {
		refusal := account.Policy.Refuses(repo, step["action"].(string))
		r.refuse(refusal != "", "%s", refusal)
	}
	r.refuse(account.Policy.RequiresGate, "the policy requires an approved gate, so only a contract with one can apply it")
	r.Summary = "the policy allows it; nothing was sent"
	r.Next = []string{"lane", "github-apply", path}
	return r, err
}
