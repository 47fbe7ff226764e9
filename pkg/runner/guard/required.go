package guard

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// fileName matches every entry that could name a file. No key of the output meets one of those.
var fileName = lazy.Regexp(`/|\.[A-Za-z0-9]+$`)

// anyValue, after a key and a colon, asks only that the output has the key.
const anyValue = "*"

// IsProse reports whether an entry of the contract's own required_evidence is a sentence, which cannot be enforced.
func IsProse(requirement string) bool {
	return strings.ContainsAny(strings.TrimSpace(requirement), " \t\n")
}

// Shows reports whether a result meets a requirement: exactly, never by a substring.
func Shows(result *engine.Result, requirement string) bool {
	if key, value, isPair := strings.Cut(requirement, ":"); isPair {
		if found := lookUp(result, key); found != nil {
			return value == anyValue || fmt.Sprint(found) == value
		}
	}
	needsFile := fileName.MatchString(requirement)
	if !needsFile && strings.Contains(requirement, ".") && lookUp(result, requirement) != nil {
		return true
	}
	return slices.ContainsFunc(result.Evidence, func(item engine.Evidence) bool {
		if item.State != engine.Verified {
			return item.Kind == requirement && !needsFile
		}
		return item.Kind == requirement || item.Name == requirement || path.Base(item.Name) == requirement
	})
}

func lookUp(result *engine.Result, key string) any {
	switch key {
	case "status":
		return string(result.Status)
	case "provider_live":
		return result.ProviderLive
	}
	value := result.Output
	for part := range strings.SplitSeq(key, ".") {
		fields, _ := value.(map[string]any)
		value = fields[part]
	}
	return value
}

var noAlertsRequirements = []string{"no_unresolved_block_or_reroute_alerts", "unresolved_monitor_alerts:none"}

// AsksForNoAlerts reports whether a claim of the node's is held to Claim.NoAlerts.
func AsksForNoAlerts(n *contract.Node) bool {
	return slices.ContainsFunc(n.RequiredEvidence, func(requirement string) bool {
		return slices.Contains(noAlertsRequirements, requirement)
	})
}

// fact says whether a requirement is one that only the runner can meet, and if so whether it does.
func fact(requirement string, noAlerts, joined bool) (isFact, holds bool) {
	switch requirement {
	case "dag_monitor_receipt", "work_order_sha256":
		return true, true // These are met by the journal, and by the digest that each result carries.
	}
	if slices.Contains(noAlertsRequirements, requirement) {
		return true, noAlerts
	}
	return requirement == "reviewer_join_receipt" && joined, joined
}

func requiredEvidence(c *Claim) error {
	missing := slices.DeleteFunc(slices.Clone(c.Node.RequiredEvidence), func(requirement string) bool {
		if isFact, holds := fact(requirement, c.NoAlerts, c.Node.Join != nil && c.Node.Join.ReconcilesEvidence); isFact {
			return holds
		}
		return Shows(c.Result, requirement)
	})
	if len(missing) > 0 {
		return Refuse("missing_required_evidence", "it gave no evidence for %s", strings.Join(missing, ", "))
	}
	return nil
}

// passingReceipts is Tau's rule that a required receipt is readable, and not a record of failure.
func passingReceipts(c *Claim) error {
	for _, item := range c.Result.Evidence {
		if !strings.HasSuffix(item.Kind, "_receipt") || !slices.Contains(c.Node.RequiredEvidence, item.Kind) {
			continue
		}
		if item.State != engine.Verified {
			if item.Kind == "handler_response_receipt" || item.Kind == "roundtable_join_receipt" {
				return Refuse("evidence_receipt_path_missing", "its %s names no file", item.Kind)
			}
			continue
		}
		receipt, err := c.Files.readJSON(item)
		if err != nil {
			return Refuse("evidence_receipt_unreadable", "its %s is not a JSON object", item.Kind)
		}
		if verdict := receipt["verdict"]; verdict != nil && !isPass(verdict) {
			return Refuse("evidence_receipt_verdict_failed", "its %s has the verdict %.40v", item.Kind, verdict)
		}
	}
	return nil
}

func emittedSchemas(c *Claim) error {
	for _, schema := range c.Node.Emits {
		// The runner writes each attempt's node receipt itself.
		met := schema == "tau.subagent_receipt.v1" || schema == "tau.generic_dag_node_receipt.v1" ||
			schema == "tau.agent_handoff.v1" && c.Node.Spec != nil || c.Said.Output["schema"] == schema
		if !met && !slices.ContainsFunc(c.Result.Evidence, func(item engine.Evidence) bool {
			content, _ := c.Files.readJSON(item)
			return item.Schema == schema || content["schema"] == schema
		}) {
			return Refuse("missing_required_evidence", "it emitted nothing with the schema %s", schema)
		}
	}
	return nil
}

// ContractEvidence checks the contract's own required_evidence against the results that count.
func ContractEvidence(run *engine.Run) *engine.Alert {
	var results, research []*engine.Result
	joined := false
	for _, n := range run.Nodes {
		if n.Result == nil || n.Result.Status != engine.Pass {
			continue
		}
		joined = joined || n.Join != nil && n.Join.ReconcilesEvidence
		for _, t := range n.Tasks() {
			if t.Passed() && n.Traits.Research {
				research = append(research, t.Accepted.Result)
			} else if t.Passed() {
				results = append(results, t.Accepted.Result)
			}
		}
	}
	missing := slices.DeleteFunc(slices.Clone(run.Contract.RequiredEvidence), func(requirement string) bool {
		if isFact, holds := fact(requirement, true, joined); isFact {
			return holds
		}
		shows := func(r *engine.Result) bool { return Shows(r, requirement) }
		return IsProse(requirement) || inManifest(run.Contract, requirement) || slices.ContainsFunc(results, shows) ||
			strings.HasPrefix(requirement, "research") && slices.ContainsFunc(research, shows)
	})
	if len(missing) == 0 {
		return nil
	}
	return &engine.Alert{Code: "missing_required_evidence", Message: "no accepted result has evidence for " + strings.Join(missing, ", ")}
}
