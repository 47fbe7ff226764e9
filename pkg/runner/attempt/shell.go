package attempt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/executor/command"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// processID is unique to this start of the program.
var processID = fmt.Sprint(os.Getpid(), time.Now().UnixNano())

// shell runs an attempt's set-up and checks. They go through a plugin, so that they cannot outlive the runner either.
type shell struct{ *frame }

func (s shell) newSource() *workspace.Source {
	box := sandbox(s)
	isConfined := func(purpose workspace.Purpose) bool { return box.isolation(purpose) != confine.None }
	source := &workspace.Source{
		Target:       s.site.target,
		InPlace:      s.Order.Paths.Work,
		Dir:          s.root,
		Temp:         s.site.Temp.NewShort,
		Shell:        s.run,
		SetupTimeout: contract.Seconds(s.Node.TimeoutSeconds),
		Environ:      s.site.Environ,
		Machine:      s.site.survey,
		Isolation:    box.isolation,
		Environment:  func(purpose workspace.Purpose) []string { return box.inherited(isConfined(purpose)) },
		HasOwnNetwork: func(purpose workspace.Purpose) bool {
			return isConfined(purpose) && !box.hasNetwork(purpose, checkCommand)
		},
		PassesVariables: len(s.Node.PassEnv)+len(s.Node.Env) > 0 || s.files.Mask.Touches(fmt.Sprint(s.Order.Inputs)),
		Terms:           fmt.Sprint(box.hasNetwork(workspace.Check, checkCommand), s.Node.Readable, s.Node.Writable),
		Owner:           s.Order.RunID + " " + s.Name,
		Batch:           processID + " " + s.site.Contract.Bound.Dir,
	}
	if len(s.Order.Inputs) > 0 {
		source.Inputs = digest.Of(contract.JSON(s.Order.Inputs)).String()
	}
	return source
}

// run implements workspace.Shell.
func (s shell) run(ctx context.Context, c workspace.Command) (ending workspace.Ending, err error) {
	kind := checkCommand
	if c.IsSetup {
		kind = setupCommand
	}
	launch, err := sandbox(s).prepare(c.In, kind)
	if err != nil {
		return ending, err
	}
	order, err := s.orderFor(c, launch)
	if err != nil {
		return ending, err
	}
	if err := s.awaitPlugin(ctx, contract.Local); err != nil {
		return ending, err
	}
	started := time.Now()
	said, err := s.call(ctx, contract.Local, c.Timeout, host.Call{Order: order, Stdout: c.Log, Stderr: c.Log})
	ending.Took = time.Since(started)
	if !errors.Is(err, errTimedOut) {
		ending.ExitCode = said.ExitCode
		if err != nil || ending.IsZero() {
			return ending, err
		}
	}
	ending.Hint = sandbox(s).hint(launch, c.Log.Tail.String())
	return ending, s.site.machineFault(ctx, s.Name)
}

func (s shell) orderFor(c workspace.Command, launch launch) (order executor.Order, err error) {
	order = s.Order
	order.Config = contract.Fields(command.Config{Command: command.Shell(c.Script), ExitOnly: true})
	order.Paths.Work = c.In.Work
	order.Paths.Scratch = c.In.Scratch
	order.Predecessors = nil
	order.Env = launch.env
	order.Sandbox = launch.sandbox
	if c.WithoutInputs {
		order.Inputs = nil
	}
	if c.Adjust != nil {
		order.Env, err = c.Adjust(order.Env)
	}
	return order, err
}
