package receipt

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
)

// Missing is the code of a run that has no receipt.
const Missing = "receipt_missing"

const doNotTrust = "do not trust this run; restore its folder from a copy, or run the contract again"

func wrong(code, format string, args ...any) error {
	return problem.New(problem.Blocked, code, doNotTrust, format, args...)
}

// Verify checks the run in dir against a trusted key, with nothing but the
// folder. Its error names the first thing that is wrong.
func Verify(dir string, key ed25519.PublicKey) (*Receipt, *engine.Run, error) {
	run, head, err := journal.Replay(dir, nil)
	if err != nil {
		return nil, nil, wrong("journal_damaged", "%v", err)
	}
	r, err := Read(dir)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, nil, problem.New(
			problem.Blocked,
			Missing,
			Command(run, dir, "status"),
			"the run has no receipt: it is running, or was interrupted",
		)
	case err != nil || !r.Intact():
		return nil, nil, wrong("signature_invalid", "%s has been changed since it was signed", Name)
	case r.PublicKey != base64.StdEncoding.EncodeToString(key):
		return nil, nil, problem.New(problem.Blocked, "key_untrusted", "pass --key with keys/"+PublicKeyName+" from the machine that ran it",
			"the receipt is signed by %s, which is not the trusted key", r.PublicKey)
	}
	info, err := os.Stat(filepath.Join(dir, journal.Name))
	switch {
	case err != nil:
		return nil, nil, err
	case head.Length < r.Journal.Length:
		return nil, nil, wrong("journal_truncated", "the journal has %d events, and the receipt seals %d", head.Length, r.Journal.Length)
	case head != r.Journal || info.Size() != head.Bytes:
		return nil, nil, wrong("seal_mismatch", "the journal is not the one that the receipt seals: it was rewritten or added to")
	}
	if alert := ChangedFile(dir, Files(run)); alert != nil {
		return nil, nil, wrong(string(alert.Code), "%s", alert.Message)
	}
	if field := r.Differs(Of(run, head, r.RunDir, false)); field != "" {
		return nil, nil, wrong("replay_mismatch", "replaying the journal gives another %s than the receipt has", field)
	}
	return r, run, nil
}

// File is one that the journal names by its digest.
type File struct {
	Node, Path string
	SHA256     digest.Sum
}

// Files lists all of them, those of refused and superseded attempts too.
func Files(run *engine.Run) []File {
	files := []File{{"", run.Contract.AdmittedName(), run.Contract.Bound.SHA256}}
	add := func(node string, item *engine.Evidence) {
		if item != nil && item.State == engine.Verified {
			files = append(files, File{node, item.Path, item.SHA256})
		}
	}
	checks := run.AllFinalChecks()
	for _, a := range run.History {
		if a.Result == nil {
			continue
		}
		for _, item := range a.Result.Evidence {
			add(a.Task.Node.ID, &item)
		}
		for _, question := range a.Result.Questions {
			add(a.Task.Node.ID, question.Diff)
		}
		checks = append(checks, a.Result.AllChecks()...)
		if a.Result.Change != nil {
			add(a.Task.Node.ID, a.Result.Change.Patch)
		}
	}
	for _, search := range run.Searches {
		if search.Result == nil {
			continue
		}
		for _, item := range search.Result.Evidence {
			add(search.After.Task.Node.ID, &item)
		}
	}
	for _, check := range checks {
		add(check.Node, check.Log)
		if check.Tests != nil {
			add(check.Node, check.Tests.Lists)
		}
	}
	return files
}

// ChangedFile reports the first file that no longer has its digest.
func ChangedFile(dir string, files []File) *engine.Alert {
	for _, file := range files {
		if !filepath.IsLocal(file.Path) {
			return &engine.Alert{Code: "evidence_changed", Message: fmt.Sprintf("%q is outside the run's folder", file.Path)}
		}
		if hash, err := digest.OfFile(filepath.Join(dir, file.Path)); err != nil || hash != file.SHA256 {
			return &engine.Alert{
				Code:    "evidence_changed",
				Node:    file.Node,
				Message: file.Path + " is missing, or has been changed since the runner hashed it",
			}
		}
	}
	return nil
}

// Differs names the first fact in which two receipts differ, or returns "".
// Sentences are left out, so that a later version may word them better.
func (r *Receipt) Differs(replayed *Receipt) string {
	ours := r.facts()
	theirs := replayed.facts()
	for _, field := range slices.Sorted(maps.Keys(theirs)) {
		if !reflect.DeepEqual(ours[field], theirs[field]) {
			return field
		}
	}
	return ""
}

func (r *Receipt) facts() map[string]any {
	nodes := slices.Clone(r.Nodes)
	alerts := slices.Clone(r.Alerts)
	for i := range nodes {
		nodes[i].Summary = ""
	}
	for i := range alerts {
		alerts[i].Message = ""
		alerts[i].Next = ""
	}
	return contract.Fields(map[string]any{
		"ok":               r.OK,
		"status":           r.Status,
		"verdict":          r.Verdict,
		"run_id":           r.RunID,
		"dag_id":           r.DagID,
		"journal":          r.Journal,
		"active_goal_hash": r.ActiveGoalHash,
		"contract_sha256":  r.ContractSHA256,
		"branch":           r.Branch,
		"target":           r.Target,
		"mocked":           r.Mocked,
		"live":             r.Live,
		"provider_live":    r.ProviderLive,
		"usage":            r.Usage,
		"node_attempts":    r.NodeAttempts,
		"plugins":          r.Plugins,
		"nodes":            nodes,
		"alerts":           alerts,
		"final_checks":     r.FinalChecks,
		"goal_proposals":   r.GoalProposals,
		"successor":        r.Successor,
		"tests":            r.Tests,
	})
}
