package lane

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/contract/edit"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const validationSchema, policySchema = "tau.dag_expansion_validation_receipt.v1", "tau.dag_expansion_policy_receipt.v1"

// expanded is a contract with a proposal applied, not yet written.
type expanded struct {
	source
	text     []byte
	contract *contract.Contract
}

// expand validates the proposal in a file or, without one, the run's latest. Every step does so afresh.
func (r *Receipt) expand(run *runner.Runner, dir, file string) (x expanded, err error) {
	if x.source, err = r.open(run, dir); err != nil {
		return x, err
	}
	var d *document.Document
	author := ""
	if said := x.receipt.Expansions; file != "" {
		r.bind("proposal", file)
		d = document.Read(file)
	} else if len(said) > 0 {
		last := said[len(said)-1]
		d, author = document.Parse("proposal.json", contract.JSON(last.Proposal)), cmp.Or(x.Node(last.Node).Agent, last.Node)
	} else {
		return x, problem.New(
			problem.Invalid,
			"no_proposal",
			"give one with --proposal",
			"no node of the run has an expansion_proposal in its output",
		)
	}
	var p proposal
	if decode(d, &p) != nil {
		for _, mistake := range d.Diagnostics {
			r.refuse(true, "%s", mistake.Message)
		}
		return x, nil
	}
	more := p.check(r, x.source, author)
	c := x.Contract
	admitted, err := os.ReadFile(filepath.Join(dir, c.AdmittedName()))
	if err == nil && r.OK {
		x.text, err = edit.WithExpansion(c, admitted, more)
	}
	if err != nil || !r.OK {
		return x, err
	}
	options := run.ContractOptions()
	options.Vars = c.Bound.Vars
	options.Dir = c.Bound.Dir
	options.LateEnv = true
	var found contract.Diagnostics
	x.contract, found = contract.FromDocument(document.Parse(c.Bound.Path, x.text), options)
	if x.contract == nil {
		r.refuse(true, "the new contract is not valid: %v", found)
	} else {
		checkGrowth(r, c, x.contract)
	}
	r.Details["proposal_id"] = p.ID
	r.Details["preview_sha256"] = digest.Of(x.text)
	return x, nil
}

// ValidateExpansion writes a preview of the new contract.
func ValidateExpansion(run *runner.Runner, dir, file string) (*Receipt, error) {
	r := newReceipt(validationSchema)
	x, err := r.expand(run, dir, file)
	r.Path = inRun(dir, "expansion-validation.json")
	if err != nil || !r.OK {
		return r, err
	}
	preview := inRun(dir, "expansion-preview"+filepath.Ext(x.Contract.Bound.Path))
	err = durable.PutFile(preview, x.text)
	r.bind("preview", preview)
	r.Summary = "the preview is " + preview + "\n" + receipt.Chart(x.contract, nil)
	r.Next = []string{"lane", "expansion-policy"}
	r.NextTakesPath = true
	return r, err
}

func again(run *runner.Runner, schema, path, earlierSchema string) (r *Receipt, x expanded, err error) {
	r, earlier, err := follow(run.Store, schema, path, earlierSchema)
	if err != nil || !r.OK {
		return r, x, err
	}
	x, err = r.expand(run, r.runDir(), earlier.Inputs["proposal"].Path)
	r.refuse(r.OK && digest.Of(x.text) != earlier.Inputs["preview"].SHA256, "the preview is not what the proposal gives")
	return r, x, err
}

// ExpansionPolicy decides whether a validated expansion may be applied.
func ExpansionPolicy(run *runner.Runner, validation string, cleanSignal bool) (*Receipt, error) {
	r, x, err := again(run, policySchema, validation, validationSchema)
	if err != nil {
		return nil, err
	}
	if r.OK {
		r.refuse(cleanSignal && len(x.negativeSignals()) > 0, "the run has negative signals: %v", x.negativeSignals())
		r.refuse(x.Successor != nil, "the run's goal has been replaced")
		r.refuse(len(x.Contract.Expansions) >= mostExpansions, "the contract has been expanded %d times: a person should edit it", mostExpansions)
	}
	r.Path = filepath.Join(filepath.Dir(validation), "expansion-policy.json")
	r.Details["apply_allowed"] = r.OK
	r.Summary = "it may be applied"
	r.Next = []string{"lane", "expansion-apply"}
	r.NextTakesPath = true
	return r, nil
}

// ApplyExpansion writes the new contract, by default beside the old one. It changes no run and no other file.
func ApplyExpansion(run *runner.Runner, policy, out string) (*Receipt, error) {
	r, x, err := again(run, "tau.dag_expansion_apply_receipt.v1", policy, policySchema)
	if err != nil {
		return nil, err
	}
	r.Path = filepath.Join(filepath.Dir(policy), "expansion-apply.json")
	if !r.OK {
		return r, nil
	}
	c := x.Contract
	number := len(x.contract.Expansions)
	if out, err = filepath.Abs(cmp.Or(out, edit.NextPath(c, x.dir, fmt.Sprint(".expanded", number-1), fmt.Sprint(".expanded", number)))); err != nil {
		return nil, err
	}
	if there, _ := digest.OfFile(out); there != digest.Of(x.text) {
		if _, err := os.Lstat(out); !errors.Is(err, os.ErrNotExist) {
			return nil, problem.New(problem.Invalid, "file_exists", "name another file with --out", "%s is there already", out)
		}
	}
	err = durable.WriteFile(out, x.text)
	r.bind("contract", out)
	r.Summary = "the new contract is " + out
	r.Next = receipt.RunArguments(out, c)
	return r, err
}
