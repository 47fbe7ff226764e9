package panel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// The states of a lane.
const (
	Answered     = "ANSWERED"
	Stale        = "STALE_OR_UNBOUND"
	NamedBlocker = "NAMED_BLOCKER"
	Dishonest    = "DISHONEST"
	RunnerError  = "RUNNER_ERROR"
)

// Lane is how one seat's run came out.
type Lane struct {
	Handler      string `json:"handler"`
	AskID        string `json:"ask_id"`
	State        string `json:"state"`
	RunDir       string `json:"run_dir,omitempty"`
	ResponsePath string `json:"response_path,omitempty"`
	// PacketSHA256 is the digest of the prompt as the run's journal has it.
	PacketSHA256 string `json:"packet_sha256,omitempty"`
	Chars        int    `json:"chars,omitempty"`
	FirstLine    string `json:"first_line,omitempty"`
	FailureCode  string `json:"failure_code,omitempty"`
	Detail       string `json:"detail,omitempty"`
	Error        string `json:"error,omitempty"`
	Model        string `json:"model,omitempty"`
	Mocked       bool   `json:"mocked,omitempty"`
	Branch       string `json:"branch,omitempty"`
	// Checked is set if the runner ran checks on its change, whatever came of them.
	Checked bool `json:"checked,omitempty"`

	// Answer is the accepted reply. Grading takes the nonce out.
	Answer string `json:"-"`

	patch, chart string
	nodeReceipt  []byte
}

// Run runs one seat's contract and reads the outcome from its journal. Only an accepted result has an answer.
func Run(ctx context.Context, r *runner.Runner, h Handler, c Compiled, start runner.Start) (*Lane, error) {
	l := &Lane{Handler: h.Name, chart: receipt.Chart(c.Contract, nil)}
	sealed, err := r.Run(ctx, c.Contract, start)
	if err != nil {
		return l, err
	}
	l.RunDir, l.Branch, l.Mocked, l.chart = sealed.RunDir, sealed.Branch, sealed.Mocked, receipt.Chart(c.Contract, sealed)
	_, run, err := runner.Inspect(l.RunDir)
	if err != nil {
		return l, err
	}
	return l, l.read(sealed, run)
}

func (l *Lane) read(sealed *receipt.Receipt, run *engine.Run) (err error) {
	_, key := keys(run.Contract.Nodes[0].Executor)
	l.PacketSHA256 = digest.Of(fmt.Append(nil, run.Contract.Nodes[0].Config[key]))
	if len(sealed.Alerts) > 0 {
		l.FailureCode, l.Detail = sealed.Alerts[0].Code, sealed.Alerts[0].Message
	}
	if len(run.History) == 0 || run.History[len(run.History)-1].Result == nil {
		return nil
	}
	last := run.History[len(run.History)-1]
	result := last.Result
	l.Checked = len(result.Checks) > 0
	if l.nodeReceipt, err = os.ReadFile(filepath.Join(l.RunDir, last.Dir(), receipt.NodeReceiptName)); err != nil || !sealed.OK {
		l.FailureCode, l.Detail = cmp.Or(result.Code, l.FailureCode), cmp.Or(result.Summary, l.Detail)
		return err
	}
	output, _ := result.Output.(map[string]any)
	stats, _ := output["stats"].(map[string]any)
	answer, _ := output["answer"].(string)
	summary, _ := output["summary"].(string)
	l.Model, _ = stats["model"].(string)
	l.Answer = cmp.Or(answer, summary, result.Summary)
	if result.Change != nil && result.Change.Patch != nil {
		patch, err := os.ReadFile(filepath.Join(l.RunDir, result.Change.Patch.Path))
		l.patch = string(patch)
		return err
	}
	return nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func hasWords(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsSpace(r) && !strings.ContainsRune("*_`.:\"'>●", r) })
}

const beforeNonce, afterNonce = "End your answer with ", " on a line of its own."

// unspaced is the same however a terminal has wrapped the text.
func unspaced(text string) string { return strings.Join(strings.Fields(text), "") }

// grade counts a reply as an answer only if it is bound to this packet and says something of its own.
func (l *Lane) grade(packet, nonce string) {
	reply := unspaced(l.Answer)
	own := strings.NewReplacer(unspaced(beforeNonce+nonce+afterNonce), "", unspaced(beforeNonce+nonce), "", unspaced(nonce+afterNonce), "").Replace(reply)
	rest := strings.ReplaceAll(own, nonce, "")
	switch {
	case reply == "" && l.FailureCode != "":
		l.State = NamedBlocker
	case reply != "" && !strings.Contains(own, nonce):
		l.State, l.Detail = Stale, "the reply does not carry "+nonce+", or only in an echo of the prompt"
	case !hasWords(rest):
		l.State, l.Detail = Dishonest, "there is neither an answer nor a failure code"
	case !hasWords(strings.ReplaceAll(rest, unspaced(packet), "")):
		l.State, l.Detail = Stale, "the reply only echoes the prompt"
	default:
		l.State, l.Chars = Answered, utf8.RuneCountInString(l.Answer)
		l.Answer = strings.TrimSpace(strings.ReplaceAll(l.Answer, nonce, ""))
		first, _, _ := strings.Cut(l.Answer, "\n")
		l.FirstLine = fmt.Sprintf("%.120s", first)
		return
	}
	l.Answer = ""
}

// store writes the lane's folder, with the reply as it came.
func (l *Lane) store(dir string, h Handler, c Compiled, reply string) error {
	artifacts := filepath.Join(dir, "node-artifacts", h.nodeID())
	l.AskID, l.ResponsePath = filepath.Base(dir), filepath.Join(artifacts, "response.md")
	// The run may have passed with a reply that the lane does not count.
	if verdict := "FAIL " + l.State; l.State != Answered {
		if l.State == NamedBlocker {
			verdict = l.State
		} else if l.nodeReceipt == nil {
			verdict = "NO_RECEIPT"
		}
		l.chart = strings.TrimSpace(receipt.Chart(c.Contract, nil)+"     => "+verdict+" "+l.FailureCode) + "\n"
	}
	if l.nodeReceipt == nil {
		l.nodeReceipt = fmt.Appendf(nil, `{"node_id": %q, "status": "NO_RECEIPT", "ok": false}`+"\n", h.nodeID())
	}
	return errors.Join(os.MkdirAll(artifacts, 0o700),
		durable.WriteFile(l.ResponsePath, []byte(reply)),
		durable.WriteFile(filepath.Join(artifacts, receipt.NodeReceiptName), l.nodeReceipt),
		durable.WriteFile(filepath.Join(dir, receipt.InitialChartName), []byte(receipt.Chart(c.Contract, nil))),
		durable.WriteFile(filepath.Join(dir, receipt.FinalChartName), []byte(l.chart)))
}

// status is the lane's state, with the reason if it has no answer.
func (l *Lane) status() string {
	if l.State == Answered {
		return l.State
	}
	return oneLine(fmt.Sprintf("%s %s: %s", l.State, l.FailureCode, cmp.Or(l.Error, l.Detail)))
}
