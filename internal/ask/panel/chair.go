package panel

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// A panel is held by the one node of a run of its own, the chair. The node starts a run for each seat, and leaves the verdict as its evidence.

// ChairCommand is the hidden command that the node runs.
const ChairCommand = "panel-chair"

const (
	planKey  = "panel"
	textName = "verdict.txt"
	// The seats have deadlines of their own, so the chair needs none that it could meet.
	chairTimeout = 30 * 24 * time.Hour
)

// ending is the output of the chair's node.
type ending struct {
	Exit int `json:"exit"`
	// Verdict names the file that has it.
	Verdict string `json:"verdict_file"`
}

// Contract checks the plan before anyone is asked, and returns the contract of the run that holds the panel.
func (plan Plan) Contract(r *runner.Runner) (*contract.Contract, error) {
	if _, err := plan.Contracts(r); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	plan.Seed = rand.Text()
	plan.Dir, err = filepath.Abs(cmp.Or(plan.Dir, r.Home.Path("panels", plan.Mode+"-"+strings.ToLower(derive(plan.Seed, "dir")))))
	if err != nil {
		return nil, err
	}
	chair := map[string]any{
		"id":              "verdict",
		"command":         []string{self, ChairCommand},
		"env":             map[string]string{"TAU_HOME": string(r.Home), "TAU_CONFIG": r.Settings.Path},
		"idempotent":      true,
		"max_attempts":    1,
		"timeout_seconds": chairTimeout.Seconds(),
	}
	compiled, err := Load(r, plan.Mode, plan.Mode, map[string]any{
		"dag_id":     plan.Mode,
		"goal":       map[string]any{"summary": plan.Question},
		"nodes":      []any{chair},
		"extensions": map[string]any{contract.AskedByHand: true, planKey: plan},
	})
	return compiled.Contract, err
}

// Chair is the work of the node. It reads what it is to do from its own run, and returns the panel's exit code.
func Chair(ctx context.Context, r *runner.Runner, show func(string)) (exit int, err error) {
	getenv := func(name string) string { return environ.Get(r.Environ, name) }
	plan, err := planOf(r.Store, getenv("TAU_RUN_ID"))
	if err != nil {
		return 0, err
	}
	m, err := plan.mode(&Panel{Runner: r, Show: show})
	if err != nil {
		return 0, err
	}
	outcome, err := m.Run(ctx)
	if err != nil {
		return 0, err
	}
	artifacts := getenv("TAU_ARTIFACT_DIR")
	if err := durable.WriteJSON(filepath.Join(artifacts, outcome.name), outcome.Verdict); err != nil {
		return 0, err
	}
	if err := durable.WriteFile(filepath.Join(artifacts, textName), []byte(outcome.Text)); err != nil {
		return 0, err
	}
	return outcome.Exit, durable.WriteJSON(getenv("TAU_OUTPUT"), ending{outcome.Exit, outcome.name})
}

func planOf(runs store.Store, runID string) (plan Plan, err error) {
	dir, err := runs.Find(runID)
	if err != nil {
		return plan, err
	}
	_, run, err := store.Read(dir)
	if err != nil {
		return plan, err
	}
	err = document.UnmarshalJSON(contract.JSON(run.Contract.Extensions[planKey]), &plan)
	return plan, err
}

// OutcomeOf reads a panel's verdict from its run. It returns nil if the run has not come to one.
func OutcomeOf(r *receipt.Receipt) (*Outcome, error) {
	_, run, err := store.Read(r.RunDir)
	if err != nil {
		return nil, err
	}
	result := run.Nodes[0].Result
	var ended ending
	if result == nil || document.UnmarshalJSON(contract.JSON(result.Output), &ended) != nil || ended.Verdict == "" {
		return nil, nil //nolint:nilerr // The receipt says why.
	}
	files := map[string][]byte{}
	for _, item := range result.Evidence {
		files[item.Name], err = os.ReadFile(filepath.Join(r.RunDir, item.Path))
		if err != nil {
			return nil, err
		}
	}
	return &Outcome{
		Verdict: json.RawMessage(files[ended.Verdict]),
		Text:    string(files[textName]),
		Exit:    ended.Exit,
	}, nil
}

// Conclusion is the verdict in Markdown, without the answers. The outcome must have come from OutcomeOf.
func (o *Outcome) Conclusion(mode string) string {
	var v struct {
		scorecard
		Answered  int
		Dishonest []string
	}
	_ = json.Unmarshal(contract.JSON(o.Verdict), &v) // Chair wrote it.
	switch mode {
	case RoundtableMode:
		text, _, _ := strings.Cut(o.Text, "\nverdict: /")
		return text
	case OneShotMode:
		text := fmt.Sprintf("%d answered.", v.Answered)
		if len(v.Dishonest) > 0 {
			text += " Refused, as no true answer: " + strings.Join(v.Dishonest, ", ")
		}
		return text + "\nThe answers are neither merged nor ranked."
	}
	text := "No winner: " + v.FailureKind + "\n"
	if v.OK {
		text = strings.TrimSpace(fmt.Sprintf("The winner is **%s** %s", v.Winner, v.WinnerBranch)) + "\n"
	}
	for _, label := range slices.Sorted(maps.Keys(v.Labels)) {
		text += fmt.Sprintf("\n- %s was %s", label, v.Labels[label])
	}
	return text
}
