package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/tau-run/tau-run/pkg/executor"
)

const (
	beat = time.Second
	// A live worker asks for work at least once a minute.
	pollerLife = 90 * time.Second
)

// follow relays the worker's pulse until the attempt has ended.
func (t *trip) follow(ctx context.Context) (executor.Result, error) {
	ended := make(chan struct{})
	patience := seconds(cmp.Or(t.settings.WaitForWorker, 300))
	go func() {
		_ = t.handle.Get(ctx, nil) // It only saves waiting for the next look.
		close(ended)
	}()
	served := time.Now()
	reached := time.Now()
	said := ""
	say := func(message string) {
		if message != said {
			t.reporter.Progress(message)
		}
		said = message
	}
	for {
		select {
		case <-ctx.Done():
			return executor.Result{}, ctx.Err()
		case <-ended:
			ended = nil
		case <-time.After(beat):
		}
		seen, err := t.look(ctx)
		switch {
		case isUnknown(err):
			return t.collect(ctx, err)
		case err != nil && time.Since(reached) > patience:
			return executor.Result{}, fmt.Errorf("cannot reach Temporal: %w", err)
		case err != nil:
			say("cannot reach Temporal; trying again")
			continue
		case seen.Status != enums.ACTIVITY_EXECUTION_STATUS_RUNNING:
			return t.collect(ctx, seen.GetOutcomeFailure())
		case t.worker != "":
			say("on the worker " + t.worker)
		case t.isServed(ctx):
			served = time.Now()
			say("waiting for a free worker of the queue " + t.Queue)
		case time.Since(served) < patience:
			say("the queue " + t.Queue + " has no worker")
		default:
			return t.withdraw(ctx)
		}
		reached = time.Now()
	}
}

func (t *trip) look(ctx context.Context) (*client.ActivityExecutionDescription, error) {
	seen, err := t.handle.Describe(ctx, client.DescribeActivityOptions{IncludeHeartbeatDetails: true, IncludeOutcome: true})
	if err != nil {
		return nil, err
	}
	var now pulse
	t.worker = seen.LastWorkerIdentity
	if seen.HasHeartbeatDetails() && seen.GetHeartbeatDetails(&now) == nil {
		now.relay(t.pulse, t.reporter, func(state []byte) { err = t.reporter.Checkpoint(ctx, state) })
		t.pulse = now
	}
	return seen, err
}

// isServed asks who polls for workflows, because a worker whose slots are full does not poll for activities.
func (t *trip) isServed(ctx context.Context) bool {
	queue, err := t.client.DescribeTaskQueue(ctx, t.Queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	for _, poller := range queue.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < pollerLife {
			return true
		}
	}
	return err != nil
}

func (t *trip) withdraw(ctx context.Context) (executor.Result, error) {
	if err := t.stop(ctx); err != nil {
		return executor.Result{}, err
	}
	if seen, err := t.look(ctx); err != nil {
		return executor.Result{}, err
	} else if t.worker != "" { // One came at the last moment.
		return t.collect(ctx, seen.GetOutcomeFailure())
	}
	return executor.Result{
		Status:  executor.Waiting,
		Code:    executor.QueueUnserved,
		Summary: fmt.Sprintf("the queue %[1]s has no worker: start one with tau-executor-temporal worker --queue %[1]s", t.Queue),
	}, nil
}
