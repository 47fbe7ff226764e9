package panel

import (
	"fmt"
	"regexp"

	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

var packetEnd = regexp.MustCompile(`\n\n` + beforeNonce + `([A-Z]+-[0-9A-F]{8})` + regexp.QuoteMeta(afterNonce) + `$`)

// Recall grades a seat's run again, from its journal. The nonce is "" for a run that is no lane.
func Recall(sealed *receipt.Receipt, run *engine.Run) (nonce string, l *Lane) {
	n := run.Contract.Nodes[0]
	nameKey, promptKey := keys(n.Executor)
	prompt, _ := n.Config[promptKey].(string)
	end := packetEnd.FindStringSubmatch(prompt)
	if end == nil || run.Contract.Extensions[contract.AskedByHand] == nil {
		return "", nil
	}
	l = &Lane{Handler: n.Seat, RunDir: sealed.RunDir}
	if n.Seat == "" {
		l.Handler = fmt.Sprint(n.Executor, ":", n.Config[nameKey])
	}
	if err := l.read(sealed, run); err != nil {
		l.State, l.Error, l.Answer = RunnerError, err.Error(), ""
	} else if sealed.Status == engine.Running {
		l.State, l.Answer = engine.Running, ""
	} else {
		l.grade(prompt[:len(prompt)-len(end[0])], end[1])
	}
	return end[1], l
}
