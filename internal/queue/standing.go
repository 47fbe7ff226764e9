package queue

import (
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/budget"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// Standing is what a run needs in order to go on.
type Standing int

// The standings.
const (
	// Settled is a run that has ended, and has its receipt.
	Settled Standing = iota
	Running
	// Unsealed has stopped, and lacks only its receipt.
	Unsealed
	// Died has lost its runner, and can go on without repeating an effect. DiedMidway may have been amid one.
	Died
	DiedMidway
	// Stopped was interrupted on purpose. Ready has been given what it waited for.
	Stopped
	Ready
	AwaitsBudget
	// AwaitsNode has a node that asked to wait, as for a service that is down.
	AwaitsNode
	AwaitsPerson
	// Abandoned was made by another command on its way, and that has ended without its result.
	Abandoned
)

// StandingOf says how a run that has been read stands.
func StandingOf(r *receipt.Receipt, run *engine.Run) Standing {
	switch {
	case r.Status == engine.Running:
		return Running
	case r.Status == engine.Interrupted && run.Contract.Extensions[contract.Incidental] == true:
		return Abandoned
	case !run.Stopped() && run.RestartsSafely():
		return Died
	case !run.Stopped():
		return DiedMidway
	case r.Signature == "":
		return Unsealed
	case r.Status == engine.Interrupted:
		return Stopped
	case r.Has(budget.DailyExceeded):
		return AwaitsBudget
	case r.Has(engine.ReadyToResume):
		return Ready
	case r.Status != engine.Waiting:
		return Settled
	case r.AwaitsDecision() || r.Has(engine.AttemptInterrupted):
		return AwaitsPerson
	}
	return AwaitsNode
}

// Care is how far someone may take a run without being asked. Each kind includes those before it.
type Care int

// The kinds of care.
const (
	// Mend is for any run: it only makes up for a runner that died.
	Mend Care = iota
	// Own is for whoever started the run, and so may go on with one that was stopped.
	Own
	// Insist also tries a node that waits again.
	Insist
)

var leastCare = map[Standing]Care{
	Unsealed:     Mend,
	Died:         Mend,
	Abandoned:    Mend,
	DiedMidway:   Own,
	Stopped:      Own,
	Ready:        Own,
	AwaitsBudget: Own,
	AwaitsNode:   Insist,
}

// GoesOn reports whether a run that stands so is taken further under some care.
func (s Standing) GoesOn(care Care) bool {
	least, canGoOn := leastCare[s]
	return canGoOn && care >= least
}
