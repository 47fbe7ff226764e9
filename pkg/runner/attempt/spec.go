package attempt

import (
	"context"
	"io"

	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// The files in an attempt's folder.
const (
	StdoutName    = "stdout.log"
	StderrName    = "stderr.log"
	SetupName     = "setup.log"
	WorkOrderName = "work-order.json"
	ArtifactsDir  = "artifacts"
	// PatchName holds what it changed. An attempt that was interrupted has one that no event names.
	PatchName = "change.patch"
	// PackName is the file from which its commit enters the user's repository once it is accepted.
	PackName = "commit.pack"
)

// LogNames lists an attempt's logs in the order in which they are written.
var LogNames = []string{SetupName, StdoutName, StderrName}

// Spec is all that one attempt is told about its run.
type Spec struct {
	Node *contract.Node
	// Name is the node's id, with the index of its item. Dir is the attempt's folder, from the run's.
	Name, Dir string
	// Order lacks what depends on the attempt's folders, its sandbox and the clock.
	Order        executor.Order
	Dependencies *Dependencies
	// Tip is the commit to work on, and Base the tip at the node's first visit.
	Tip, Base string
	Confined  bool
	// FirstChange is set if the node has had no change accepted before.
	FirstChange bool
	// OnFallback is set if the node is not on its own seat.
	OnFallback bool
	// NoAlerts is set if the run had no open alert as the attempt started.
	NoAlerts bool
	// NoWorkspace is set for an attempt that has nothing to do with the target.
	NoWorkspace bool
	// Refusal is a fault that was found while the order was made.
	Refusal error
	// Earlier is set if another run's attempt stands for this one.
	Earlier *Earlier
	// Away is set if the executor runs on another machine.
	Away Away
}

// Loop is how an attempt reaches whoever started it. Any of its fields may be nil.
type Loop struct {
	// Recorded is closed once the attempt's start is durable. Nothing is run before that.
	Recorded <-chan struct{}
	// Stdout and Stderr get a copy of the executor's logs.
	Stdout, Stderr io.Writer
	Progress       func(message string)
	// Usage takes the total so far. Its error is a refusal, which ends the attempt.
	Usage func(total executor.Usage, isFinal bool) error
	// Checkpoint returns once the state is durable.
	Checkpoint func(ctx context.Context, state []byte) error
	// BeforeGrading may hold a claim back. What it returns is called once the claim has been graded.
	BeforeGrading func(context.Context) (done func())
	// Tip returns the run's tip as it is now. HoldTip waits until nothing else can move it before this attempt has ended.
	Tip     func() string
	HoldTip func(context.Context) error
	// Breach reports a change outside any workspace that the contract does not allow.
	Breach func(context.Context) (*engine.Alert, error)
}

func (l Loop) awaitRecord(ctx context.Context) error {
	if l.Recorded != nil {
		select {
		case <-l.Recorded:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
