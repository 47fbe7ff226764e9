package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

const (
	// idleBeat is the time between heartbeats that have no news. A cancel arrives only as the answer to one.
	idleBeat = 5 * time.Second
	// mostMargin is the time that a worker keeps for ending its commands.
	mostMargin = 10 * time.Second
)

// heart sends an attempt's heartbeats. The SDK's own would not tell it when they have stopped arriving.
type heart struct {
	ctx    context.Context
	client client.Client
	token  []byte
	// lostAfter is the silence after which Temporal gives the attempt up.
	lostAfter time.Duration

	mu      sync.Mutex
	now     pulse
	hasNews bool

	// sending keeps an older pulse from overtaking a newer one, and guards what follows.
	sending sync.Mutex
	arrived time.Time
	cutOff  *time.Timer
}

func newHeart(ctx context.Context, c client.Client, isConfined bool) *heart {
	info := activity.GetInfo(ctx)
	return &heart{ctx: ctx, client: c, token: info.TaskToken, lostAfter: info.HeartbeatTimeout, now: pulse{Confined: isConfined}}
}

// patience is the silence after which the worker gives the attempt up. It does so first, so that no retry overlaps it.
func (h *heart) patience() time.Duration { return h.lostAfter - min(h.lostAfter/3, mostMargin) }

// start returns once a heartbeat has arrived, which shows that the attempt is still wanted. It calls stop when it no longer is.
func (h *heart) start(stop func()) error {
	h.cutOff = time.AfterFunc(h.patience(), func() {
		slog.Warn("ending an attempt, as its heartbeats do not reach Temporal")
		stop()
	})
	context.AfterFunc(h.ctx, func() { h.cutOff.Stop() })
	if err := h.send(); err != nil {
		return err
	}
	go h.keepBeating(stop)
	return nil
}

func (h *heart) keepBeating(stop func()) {
	idle := min(idleBeat, h.lostAfter/6)
	ticker := time.NewTicker(min(beat, idle))
	defer ticker.Stop()
	for {
		select {
		case <-h.ctx.Done():
			return
		case <-ticker.C:
		}
		if !h.isDue(idle) {
			continue
		}
		if err := h.send(); temporal.IsCanceledError(err) || isUnknown(err) {
			stop()
		}
	}
}

func (h *heart) isDue(idle time.Duration) bool {
	h.sending.Lock()
	defer h.sending.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	// A tick comes a little before or after its time.
	return h.hasNews || time.Since(h.arrived) > idle*9/10
}

func (h *heart) send() error {
	h.sending.Lock()
	defer h.sending.Unlock()
	h.mu.Lock()
	now := h.now
	h.hasNews = false
	h.mu.Unlock()
	// Temporal's clock starts again no sooner than this.
	sent := time.Now()
	if err := h.client.RecordActivityHeartbeat(h.ctx, h.token, now); err != nil {
		h.change(func(*pulse) {})
		return err
	}
	h.arrived = sent
	if h.cutOff.Stop() {
		h.cutOff.Reset(h.patience() - time.Since(sent))
	}
	return nil
}

func (h *heart) change(edit func(*pulse)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	edit(&h.now)
	h.hasNews = true
}

type writerFunc func([]byte)

func (write writerFunc) Write(p []byte) (int, error) {
	write(p)
	return len(p), nil
}

// call puts what an attempt reports into the heartbeats.
func (h *heart) call() host.Call {
	return host.Call{
		Stdout:   writerFunc(func(text []byte) { h.change(func(p *pulse) { p.Stdout.add(text) }) }),
		Stderr:   writerFunc(func(text []byte) { h.change(func(p *pulse) { p.Stderr.add(text) }) }),
		Progress: func(message string) { h.change(func(p *pulse) { p.Progress = fmt.Sprintf("%.2000s", message) }) },
		Usage:    func(total executor.Usage) { h.change(func(p *pulse) { p.Usage = &total }) },
		// A checkpoint must be durable when this returns.
		Checkpoint: func(state []byte) error {
			h.change(func(p *pulse) { p.Checkpoint = state })
			return h.send()
		},
	}
}
