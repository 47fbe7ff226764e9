package panel

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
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
	// ReceiptSHA256 binds the verdict to the signed receipt of the seat's run.
	ReceiptSHA256 digest.Sum `json:"receipt_sha256,omitzero"`
	// PacketSHA256 is the digest of the prompt as the run's journal has it.
	PacketSHA256 digest.Sum  `json:"packet_sha256,omitzero"`
	Chars        int         `json:"chars,omitempty"`
	FirstLine    string      `json:"first_line,omitempty"`
	FailureCode  engine.Code `json:"failure_code,omitempty"`
	Detail       string      `json:"detail,omitempty"`
	Error        string      `json:"error,omitempty"`
	Model        string      `json:"model,omitempty"`
	Mocked       bool        `json:"mocked,omitempty"`
	Branch       string      `json:"branch,omitempty"`
	// Checked is set if the runner ran checks on its change, whatever came of them.
	Checked bool `json:"checked,omitempty"`

	// Answer is the accepted reply. Grading takes the nonce out.
	Answer string `json:"-"`

	// reply is what the seat said, whether or not that was accepted.
	reply        string
	patch, chart string
	target       *receipt.Target
	nodeReceipt  []byte
}

// Run runs one seat's contract and reads the outcome from its journal. Only an accepted result has an answer.
func Run(ctx context.Context, r *runner.Runner, h Handler, c Compiled, start runner.Start) (*Lane, error) {
	l := &Lane{Handler: h.Name}
	sealed, err := r.Run(ctx, c.Contract, start)
	if err != nil {
		return l, err
	}
	return l, l.readFrom(sealed.RunDir)
}

func (l *Lane) readFrom(dir string) error {
	sealed, run, err := store.Read(dir)
	if err != nil {
		return err
	}
	l.ReceiptSHA256, _ = digest.OfFile(filepath.Join(dir, receipt.Name)) // One that is missing binds nothing.
	l.chart = receipt.Chart(run.Contract, sealed)
	return l.read(sealed, run)
}

func (l *Lane) read(sealed *receipt.Receipt, run *engine.Run) (err error) {
	l.RunDir = sealed.RunDir
	l.Branch = sealed.Branch
	l.Mocked = sealed.Mocked
	prompt, _ := promptOf(run.Contract.Nodes[0])
	l.PacketSHA256 = digest.Of([]byte(prompt))
	if len(sealed.Alerts) > 0 {
		l.FailureCode = sealed.Alerts[0].Code
		l.Detail = sealed.Alerts[0].Message
	}
	if len(run.History) == 0 || run.History[len(run.History)-1].Result == nil {
		return nil
	}
	last := run.History[len(run.History)-1]
	result := last.Result
	l.Checked = len(result.Checks) > 0
	if l.nodeReceipt, err = os.ReadFile(filepath.Join(l.RunDir, last.Dir(), receipt.NodeReceiptName)); err != nil || !sealed.OK {
		l.FailureCode = cmp.Or(result.Code, l.FailureCode)
		l.Detail = cmp.Or(result.Summary, l.Detail)
		if statesOfRefusals[result.Code] != "" {
			l.reply = result.Detail
		}
		return err
	}
	output, _ := result.Output.(map[string]any)
	stats, _ := output["stats"].(map[string]any)
	l.Model, _ = stats["model"].(string)
	l.Answer = guard.ReplyOf(result)
	l.reply = l.Answer
	l.target = sealed.Target
	return nil
}

// diff is what the lane has committed, which lacks whatever it did to pinned files.
func (l *Lane) diff(ctx context.Context) (string, error) {
	repo, err := git.Open(ctx, l.target.Path)
	if err != nil {
		return "", err
	}
	return repo.ForReview(ctx, l.target.Base, l.target.Tip)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// statesOfRefusals has the state of a lane whose reply was refused as no answer.
var statesOfRefusals = map[engine.Code]string{guard.ReplyStale: Stale, guard.ReplyEmpty: Dishonest}

// grade gives the lane the state that its run has come to.
func (l *Lane) grade(prompt, nonce string) {
	// A run of format 1 passed on any reply. A later one has been through this guard already.
	if refusal := guard.Answer(l.Answer, prompt, nonce); l.FailureCode == "" && refusal != nil {
		l.FailureCode = refusal.Code
		l.Detail = refusal.Message
	}
	if l.FailureCode != "" {
		l.State = cmp.Or(statesOfRefusals[l.FailureCode], NamedBlocker)
		l.Answer = ""
		return
	}
	l.State = Answered
	l.Chars = utf8.RuneCountInString(l.Answer)
	l.Answer = strings.TrimSpace(strings.ReplaceAll(l.Answer, nonce, ""))
	first, _, _ := strings.Cut(l.Answer, "\n")
	l.FirstLine = fmt.Sprintf("%.120s", first)
}

// fail marks a lane whose run could not be made or read.
func (l *Lane) fail(err error) {
	l.State = RunnerError
	l.Error = err.Error()
	l.Answer = ""
}

// status is the lane's state, with the reason if it has no answer.
func (l *Lane) status() string {
	if l.State == Answered {
		return l.State
	}
	return oneLine(fmt.Sprintf("%s %s: %s", l.State, l.FailureCode, cmp.Or(l.Error, l.Detail)))
}
