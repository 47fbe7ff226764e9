package executor

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/tau-run/tau-run/internal/base/process"
	"github.com/tau-run/tau-run/pkg/executor/wire"
)

const (
	logChunkBytes = 256 << 10
	// hostsTurn is how long after a time limit the host has to cancel the call itself.
	hostsTurn = time.Second / 2
)

// Serve runs the executor as a plugin until tau-run lets go of it. Call it from main.
func Serve(e Executor) {
	token := os.Getenv(wire.TokenVar)
	if token != "" {
		_ = os.Unsetenv(wire.TokenVar)
		syscall.CloseOnExec(wire.LifelineFD)
		go followHost()
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: wire.Handshake,
		Plugins:         plugin.PluginSet{wire.Name: &wire.Plugin{Service: &server{executor: e, token: []byte(token)}}},
		Logger:          hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(
				append(
					options,
					grpc.MaxRecvMsgSize(wire.MaxMessageBytes),
					grpc.StaticStreamWindowSize(wire.WindowBytes),
					grpc.StaticConnWindowSize(wire.WindowBytes),
					grpc.NumStreamWorkers(4),
				)...)
		},
	})
}

// followHost ends the plugin and all it started as soon as the host is gone, however it went.
func followHost() {
	_, _ = io.Copy(io.Discard, os.NewFile(wire.LifelineFD, "lifeline"))
	syscall.ForkLock.Lock() // Nothing more may start.
	process.Sweep(os.Getenv(process.TagVar), os.Getpid())
	syscall.Exit(0)
}

type server struct {
	wire.UnimplementedExecutorServer
	executor Executor
	token    []byte
}

func answer(value any, err error) (*wire.Json, error) {
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(value)
	return &wire.Json{Value: encoded}, err
}

func (s *server) Describe(ctx context.Context, _ *wire.Json) (*wire.Json, error) {
	return answer(s.executor.Describe(ctx))
}

func (s *server) Probe(ctx context.Context, request *wire.Json) (*wire.Json, error) {
	var config Config
	if err := wire.Unmarshal(request.GetValue(), &config); err != nil {
		return nil, err
	}
	return answer(s.executor.Probe(ctx, config))
}

func (s *server) Execute(stream wire.Executor_ExecuteServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	start := first.GetStart()
	if len(s.token) == 0 || subtle.ConstantTimeCompare(start.GetToken(), s.token) != 1 {
		return errors.New("the order does not come from this plugin's host")
	}
	var order Order
	if err := wire.Unmarshal(start.GetOrder(), &order); err != nil {
		return err
	}
	for _, pair := range start.GetEnv() {
		order.Env = append(order.Env, string(pair))
	}
	for _, pair := range start.GetHostEnv() {
		order.HostEnv = append(order.HostEnv, string(pair))
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	if order.TimeLimitSeconds > 0 {
		limit := time.AfterFunc(time.Duration(order.TimeLimitSeconds*float64(time.Second))+hostsTurn, cancel)
		defer limit.Stop()
	}
	r := &reporter{stream: stream, saved: make(chan struct{}, 1)}
	go r.listen(cancel)

	execute := s.executor.Execute
	if order.Drill != nil {
		execute = drill
	}
	result, err := execute(ctx, order, r)
	if err == nil {
		var encoded []byte
		if encoded, err = json.Marshal(result); err == nil {
			return r.send(&wire.PluginMessage{Message: &wire.PluginMessage_Result{Result: encoded}})
		}
	}
	failure := &Error{"executor_failed", err.Error()}
	if coded, ok := errors.AsType[*Error](err); ok {
		failure.Code = coded.Code
	}
	encoded, _ := json.Marshal(failure)
	return r.send(&wire.PluginMessage{Message: &wire.PluginMessage_Error{Error: encoded}})
}

// drill answers `tau-run plugin test`, so that an executor need not.
func drill(ctx context.Context, order Order, r Reporter) (Result, error) {
	if order.Drill.Checkpoint != nil {
		if err := r.Checkpoint(ctx, order.Drill.Checkpoint); err != nil {
			return Result{}, err
		}
	}
	exit, err := Command(order, r, order.Drill.Command...).Run(ctx)
	return Result{
		Status:   Pass,
		ExitCode: &exit,
		Output:   map[string]any{"inputs": order.Inputs, "checkpoint": order.Checkpoint},
	}, err
}

type reporter struct {
	stream          wire.Executor_ExecuteServer
	sending, saving sync.Mutex
	saved           chan struct{}
}

func (r *reporter) listen(cancel func()) {
	defer cancel()
	for {
		message, err := r.stream.Recv()
		switch {
		case err != nil:
			return
		case message.GetCancel():
			cancel()
		case message.GetCheckpointSaved():
			select {
			case r.saved <- struct{}{}:
			default:
			}
		}
	}
}

func (r *reporter) send(message *wire.PluginMessage) error {
	r.sending.Lock()
	defer r.sending.Unlock()
	return r.stream.Send(message)
}

type logWriter struct {
	*reporter
	stderr bool
}

func (w logWriter) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, logChunkBytes) {
		message := &wire.PluginMessage{Message: &wire.PluginMessage_Stdout{Stdout: chunk}}
		if w.stderr {
			message.Message = &wire.PluginMessage_Stderr{Stderr: chunk}
		}
		if err := w.send(message); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (r *reporter) Stdout() io.Writer { return logWriter{r, false} }
func (r *reporter) Stderr() io.Writer { return logWriter{r, true} }

// A send fails only once the stream is broken, which also cancels the attempt.

func (r *reporter) Progress(message string) {
	_ = r.send(&wire.PluginMessage{Message: &wire.PluginMessage_Progress{Progress: []byte(message)}})
}

func (r *reporter) Usage(total Usage) {
	encoded, _ := json.Marshal(total)
	_ = r.send(&wire.PluginMessage{Message: &wire.PluginMessage_Usage{Usage: encoded}})
}

func (r *reporter) Group(id int) func() {
	announce := func(id int) { _ = r.send(&wire.PluginMessage{Message: &wire.PluginMessage_Group{Group: int64(id)}}) }
	announce(id)
	return func() { announce(-id) }
}

func (r *reporter) Checkpoint(ctx context.Context, state []byte) error {
	r.saving.Lock()
	defer r.saving.Unlock()
	if err := r.send(&wire.PluginMessage{Message: &wire.PluginMessage_Checkpoint{Checkpoint: state}}); err != nil {
		return err
	}
	// Giving up on ctx alone would leave an answer behind for the next checkpoint to mistake for its own.
	select {
	case <-r.saved:
		return ctx.Err()
	case <-r.stream.Context().Done():
		return r.stream.Context().Err()
	}
}
