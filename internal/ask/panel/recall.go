package panel

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// packetEnd matches the end of a seat's prompt, and the nonce in it.
var packetEnd = lazy.Regexp(`\n\n` + fmt.Sprintf(regexp.QuoteMeta(contract.AnswerRequest), `([A-Z]+-[0-9A-F]{8})`) + `$`)

// handlerKey is the extension that holds the name of a seat's handler.
const handlerKey = "handler"

// Recall reads a seat's run again, from its journal. The nonce is "" for a run that is no lane.
func Recall(sealed *receipt.Receipt, run *engine.Run) (nonce string, l *Lane) {
	n := run.Contract.Nodes[0]
	prompt, nonce := promptOf(n)
	if nonce == "" || run.Contract.Extensions[contract.AskedByHand] == nil {
		return "", nil
	}
	handler, _ := run.Contract.Extensions[handlerKey].(string)
	l = &Lane{Handler: cmp.Or(handler, n.Seat, strings.TrimPrefix(n.ID, nodePrefix))}
	switch err := l.read(sealed, run); {
	case err != nil:
		l.fail(err)
	case sealed.Status == engine.Running:
		l.State = string(engine.Running)
		l.Answer = ""
	default:
		l.grade(prompt, nonce)
	}
	return nonce, l
}

// promptOf finds the prompt among a node's config by its end, as a run of format 1 does not name its key.
func promptOf(n *contract.Node) (prompt, nonce string) {
	for _, value := range n.Config {
		text, _ := value.(string)
		if end := packetEnd.FindStringSubmatch(text); end != nil {
			return text, end[1]
		}
	}
	return "", ""
}

// Held returns the plan of the panel that a run holds, and the nonce that each of its rounds would have. The plan is nil for any other run.
func Held(run *engine.Run) (plan *Plan, nonces []string) {
	stored := run.Contract.Extensions[planKey]
	if stored == nil || document.UnmarshalJSON(contract.JSON(stored), &plan) != nil {
		return nil, nil
	}
	p := &Panel{Terms: plan.Terms, seed: plan.Seed}
	// After the seats' own rounds come a judge, or two tries at a synthesis.
	for range max(plan.Rounds, 1) + 2 {
		nonces = append(nonces, p.newNonce())
	}
	return plan, nonces
}
