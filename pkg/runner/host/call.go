package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/process"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/executor/wire"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// cancelGrace is how long a plugin has to end an attempt before it counts as hung.
const cancelGrace = 5 * time.Second

// Call is an order and where its reports go. The functions may be nil.
type Call struct {
	Order          executor.Order
	Stdout, Stderr io.Writer
	Progress       func(string)
	Usage          func(executor.Usage)
	// Checkpoint returns once the state is durable.
	Checkpoint func([]byte) error
	// Thorough also ends the daemons of an attempt that finishes by itself, at the cost of a scan.
	Thorough bool
}

func (p *pluginProcess) execute(ctx context.Context, call Call) (executor.Result, error) {
	tag := fmt.Sprintf("%s%d/", p.tag, p.calls.Add(1))
	p.running.Add(1)
	defer func() {
		p.running.Add(-1)
		if call.Thorough || ctx.Err() != nil {
			process.Sweep(tag, 0)
		}
	}()
	start := &wire.Start{Token: []byte(p.token)}
	for _, pair := range call.Order.Env {
		start.Env = append(start.Env, []byte(pair))
	}
	start.Env = append(start.Env, []byte(process.TagVar+"="+tag))
	for _, pair := range call.Order.HostEnv {
		start.HostEnv = append(start.HostEnv, []byte(pair))
	}
	var err error
	if start.Order, err = json.Marshal(call.Order); err != nil {
		return executor.Result{}, err
	}

	// The stream outlives ctx, so that the plugin can say when its processes are gone.
	open, finish := context.WithCancel(p.alive)
	defer finish()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-open.Done():
		case <-time.After(cancelGrace):
			p.lose(executor.Errorf(string(engine.PluginHung), "did not end an attempt when told to"))
		}
	})()
	stream, err := wire.NewExecutorClient(p.conn).Execute(open)
	if err != nil {
		return executor.Result{}, p.broken(err)
	}
	var sending sync.Mutex
	send := func(message *wire.HostMessage) {
		sending.Lock()
		defer sending.Unlock()
		_ = stream.Send(message) // Recv reports the cause
	}
	send(&wire.HostMessage{Message: &wire.HostMessage_Start{Start: start}})
	defer context.AfterFunc(ctx, func() { send(&wire.HostMessage{Message: &wire.HostMessage_Cancel{Cancel: true}}) })()

	for {
		message, err := stream.Recv()
		if err != nil {
			return executor.Result{}, p.broken(err)
		}
		if result, ended, err := p.receive(call, message, send); ended || err != nil {
			return result, err
		}
	}
}

func (p *pluginProcess) receive(
	call Call,
	message *wire.PluginMessage,
	send func(*wire.HostMessage),
) (result executor.Result, ended bool, err error) {
	switch m := message.GetMessage().(type) {
	case *wire.PluginMessage_Stdout:
		_, err = call.Stdout.Write(m.Stdout)
	case *wire.PluginMessage_Stderr:
		_, err = call.Stderr.Write(m.Stderr)
	case *wire.PluginMessage_Progress:
		if call.Progress != nil {
			call.Progress(string(m.Progress))
		}
	case *wire.PluginMessage_Usage:
		var usage executor.Usage
		if err = p.decode(m.Usage, &usage); err == nil && call.Usage != nil {
			call.Usage(usage)
		}
	case *wire.PluginMessage_Group:
		if m.Group > 1 {
			p.groups.Store(int(m.Group), true)
		} else {
			p.groups.Delete(int(-m.Group))
		}
	case *wire.PluginMessage_Checkpoint:
		if call.Checkpoint != nil {
			err = call.Checkpoint(m.Checkpoint)
		}
		if err == nil {
			send(&wire.HostMessage{Message: &wire.HostMessage_CheckpointSaved{CheckpointSaved: true}})
		}
	case *wire.PluginMessage_Result:
		err = p.decode(m.Result, &result)
		return result, true, err
	case *wire.PluginMessage_Error:
		failure := &executor.Error{}
		if err = p.decode(m.Error, failure); err == nil {
			err = failure
		}
	}
	return result, false, err
}

func (p *pluginProcess) decode(text []byte, target any) error {
	if err := document.UnmarshalJSON(text, target); err != nil {
		return executor.Errorf("invalid_result", "the %s plugin sent JSON that cannot be read: %v", p.name, err)
	}
	return nil
}

// broken explains a stream that ended without an answer.
func (p *pluginProcess) broken(err error) error {
	if code := status.Code(err); !p.isLost() && code != codes.Unavailable && code != codes.Canceled {
		return p.failure("executor_failed", fmt.Sprintf("ended the attempt without a result (%v)", err))
	}
	p.stop()
	cause, _ := errors.AsType[*executor.Error](context.Cause(p.alive))
	return p.failure(cause.Code, cause.Message)
}
