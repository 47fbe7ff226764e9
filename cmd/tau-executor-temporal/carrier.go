package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/machine"
)

const configSchema = `{"type": "object", "additionalProperties": false, "properties": {
	"remote": {"type": "string", "description": "A git URL or absolute path that the runner and the workers may push to."},
	"lost_after_seconds": {"type": "number", "minimum": 2, "description": "Silence after which a worker is lost. Default 60."},
	"wait_for_worker_seconds": {"type": "number", "minimum": 1, "description": "How long a queue may have no worker. Default 300."}}}`

// transferTime is what an attempt may take on top of its set-up and work, before Temporal gives up a worker that still has a pulse.
const transferTime = time.Hour

const stopPatience = idleBeat + 10*time.Second

type settings struct {
	Remote        string  `json:"remote"`
	LostAfter     float64 `json:"lost_after_seconds"`
	WaitForWorker float64 `json:"wait_for_worker_seconds"`
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// carrier is the plugin. All of a run's attempts share its connection.
type carrier struct {
	mu     sync.Mutex
	client client.Client
}

func (*carrier) Describe(context.Context) (executor.Description, error) {
	return executor.Description{
		Name:             executor.Carrier,
		Version:          machine.Version(),
		ConfigSchema:     json.RawMessage(configSchema),
		ReadsEnvironment: true,
	}, nil
}

// Probe has no order, and so no environment to find Temporal by.
func (*carrier) Probe(_ context.Context, config executor.Config) (executor.Health, error) {
	if config["remote"] == nil {
		return executor.Health{Message: "it has no git remote"}, nil
	}
	return executor.Health{Ready: true, Message: "it has a git remote; Temporal is first asked by a run"}, nil
}

func (c *carrier) connect(ctx context.Context, env []string) (_ client.Client, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client == nil {
		c.client, err = dial(ctx, env, "tau-run")
	}
	return c.client, err
}

func (c *carrier) Execute(ctx context.Context, order executor.Order, reporter executor.Reporter) (_ executor.Result, err error) {
	if order.Remote == nil {
		return executor.Result{}, executor.Errorf("invalid_config", "it only carries the attempts of nodes that have a queue")
	}
	t := &trip{Remote: *order.Remote, reporter: reporter, summary: order.RunID + " " + order.NodeID}
	if err := order.Config.Decode(&t.settings); err != nil {
		return executor.Result{}, executor.Errorf("invalid_config", "%v", err)
	}
	if t.post, err = openPost(ctx, t.settings.Remote, t.ID, order.Paths.Scratch, t.Repository, t.Commit, order.HostEnv); err != nil {
		return executor.Result{}, err
	}
	defer t.post.close()
	if t.client, err = c.connect(ctx, order.HostEnv); err != nil {
		return executor.Result{}, err
	}
	t.handle = t.client.GetActivityHandle(client.GetActivityHandleOptions{ActivityID: t.ID})
	if t.Recall {
		return executor.Result{Status: executor.Pass}, errors.Join(t.stop(ctx), t.post.remove(ctx))
	}
	result, err := t.travel(ctx)
	result.Output = map[string]any{"worker": t.worker, "confined": t.pulse.Confined}
	if err == nil {
		err = t.post.remove(ctx)
	}
	return result, err
}

// trip is one attempt's way to a worker and back.
type trip struct {
	executor.Remote
	settings settings
	summary  string
	reporter executor.Reporter
	post     *post
	client   client.Client
	handle   client.ActivityHandle

	worker string
	pulse  pulse
}

func isUnknown(err error) bool {
	_, unknown := errors.AsType[*serviceerror.NotFound](err)
	return unknown
}

func (t *trip) travel(ctx context.Context) (executor.Result, error) {
	if !t.Attach {
		return t.start(ctx)
	}
	_, err := t.handle.Describe(ctx, client.DescribeActivityOptions{})
	if err == nil {
		t.reporter.Progress("attached to the attempt that was sent before")
		return t.follow(ctx)
	} else if !isUnknown(err) {
		return executor.Result{}, err
	}
	// Temporal forgets after its retention period, so only the ref and the reply can tell whether it was ever sent.
	sent, err := t.post.exists(ctx)
	if _, noReply := os.Stat(t.Reply); err != nil || sent || noReply == nil {
		return t.collect(ctx, cmp.Or(err, errors.New("it is unknown to Temporal")))
	}
	return t.start(ctx)
}

func (t *trip) start(ctx context.Context) (executor.Result, error) {
	parcel, err := t.post.send(ctx, parcelName, t.Parcel, t.Commit, "")
	if err != nil {
		return executor.Result{}, err
	}
	hostname, _ := os.Hostname()
	options := client.StartActivityOptions{
		ID:                  t.ID,
		TaskQueue:           t.Queue,
		Summary:             fmt.Sprintf("%.150s", t.summary),
		StartToCloseTimeout: 2*seconds(t.TimeoutSeconds) + transferTime,
		HeartbeatTimeout:    seconds(cmp.Or(t.settings.LostAfter, 60)),
		// Whether to try again is the runner's decision.
		RetryPolicy:              &temporal.RetryPolicy{MaximumAttempts: 1},
		ActivityIDConflictPolicy: enums.ACTIVITY_ID_CONFLICT_POLICY_USE_EXISTING,
		ActivityIDReusePolicy:    enums.ACTIVITY_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}
	_, err = t.client.ExecuteActivity(
		ctx,
		options,
		activityName,
		ticket{parcel, t.Commit, fmt.Sprintf("%.8x", sha256.Sum256([]byte(hostname+t.Repository)))},
	)
	if _, refused := errors.AsType[*serviceerror.Unimplemented](err); refused {
		return executor.Result{}, errors.Join(fmt.Errorf("it needs Temporal 1.31 with standalone activities enabled: %w", err), t.post.remove(ctx))
	} else if err != nil {
		return executor.Result{}, err
	}
	return t.follow(ctx)
}

// collect fetches the reply of an attempt that has ended. A worker may have sent one just before it was lost.
func (t *trip) collect(ctx context.Context, ending error) (executor.Result, error) {
	if _, err := os.Stat(t.Reply); err == nil {
		return executor.Result{Status: executor.Pass}, nil
	}
	if failure, failed := errors.AsType[*temporal.ApplicationError](ending); failed && failure.Type() == notStarted {
		return executor.Result{
			Status:  executor.Waiting,
			Code:    "worker_not_ready",
			Summary: "the worker " + t.worker + " could not start it: " + failure.Message(),
		}, nil
	}
	if err := t.post.fetch(ctx); err != nil {
		if there, unknown := t.post.exists(ctx); there || unknown != nil {
			return executor.Result{}, err
		}
	} else if _, none := t.post.git(ctx, nil, "cat-file", "-e", t.post.ref+":"+replyName); none == nil {
		return executor.Result{Status: executor.Pass}, t.post.extract(ctx, t.post.ref+":"+replyName, t.Reply)
	}
	summary := fmt.Sprintf("the worker %s was lost: %v", t.worker, cmp.Or(ending, errors.New("its reply is not on the remote")))
	return executor.Result{Status: executor.Fail, Code: executor.WorkerLost, Summary: summary}, ctx.Err()
}

// stop cancels the attempt, and waits for its worker to say that it has ended.
func (t *trip) stop(ctx context.Context) error {
	refusal := t.handle.Cancel(ctx, client.CancelActivityOptions{Reason: "tau-run has called it off"})
	if isUnknown(refusal) {
		return nil
	}
	patience, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	_ = t.handle.Get(patience, nil)
	if patience.Err() == nil {
		if seen, err := t.handle.Describe(
			ctx,
			client.DescribeActivityOptions{},
		); err == nil &&
			seen.Status != enums.ACTIVITY_EXECUTION_STATUS_RUNNING {
			return nil
		}
	}
	return t.handle.Terminate(ctx, client.TerminateActivityOptions{Reason: "its worker did not answer"})
}
