package pool

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/pkg/executor"
)

const answerName, rawName = "answer.md", "reply.json"

var (
	completed = []string{"completed", "complete", "done", "success", "succeeded", "ok"}
	failed    = []string{"failed", "error", "cancelled", "canceled", "timeout", "timed_out"}
)

// sent is the checkpoint. An agent with no task means that the work may have arrived.
type sent struct {
	Agent  string `json:"agent,omitempty"`
	TaskID string `json:"task_id,omitempty"`
}

type delegation struct {
	Config
	order    executor.Order
	reporter executor.Reporter
	sent     sent
}

func (d *delegation) remember(ctx context.Context, now sent) error {
	d.sent = now
	state, _ := json.Marshal(now)
	return d.reporter.Checkpoint(ctx, state)
}

func (d *delegation) run(ctx context.Context) (executor.Result, error) {
	var r reply
	var err error
	if d.sent.Agent == "" {
		r, err = d.send(ctx)
	} else if d.sent.TaskID == "" {
		err = d.deliveryUnknown("an earlier attempt got no task id")
	}
	if err == nil && d.sent.TaskID != "" {
		r, err = d.poll(ctx)
	}
	if r.body != nil {
		err = cmp.Or(err, executor.WriteArtifact(d.order, rawName, r.body))
	}
	if err != nil {
		return executor.Result{}, err
	}
	return d.result(r)
}

func (d *delegation) deliveryUnknown(why any) error {
	return executor.Errorf(
		"delivery_unknown",
		"%s may have the work, so it is not sent again (%v): look at the agent before you ask afresh",
		d.sent.Agent,
		why,
	)
}

func (d *delegation) send(ctx context.Context) (reply, error) {
	agents, _ := d.Agents(ctx) // Without a listing the agent is still tried.
	agent := cmp.Or(d.Agent, d.Choose(agents, d.Instruction))
	if err := d.Refuse(agents, agent); err != nil {
		return reply{}, err
	}
	if err := d.remember(ctx, sent{Agent: agent}); err != nil {
		return reply{}, err
	}
	seconds := cmp.Or(d.TimeoutSec, max(int(time.Until(d.order.Deadline).Seconds()), 0), 180)
	r, err := d.call(ctx, http.MethodPost, map[string]any{
		"to_agent":    agent,
		"instruction": d.Instruction,
		"mode":        d.Mode,
		"timeout_sec": seconds,
	}, d.Caller, "delegate")
	var refusal error
	switch id := r.field("task_id"); {
	case neverConnected(err):
		refusal = executor.Errorf("pool_unreachable", "%v: start the pool, or set its base_url", err)
	case r.status == http.StatusNotFound:
		refusal = executor.Errorf("agent_not_found", "the pool does not know %s, or the caller %s: %.200s", agent, d.Caller, r.body)
	case r.status/100 == 4 && r.status != http.StatusRequestTimeout:
		refusal = executor.Errorf("pool_refused", "HTTP %d: %.200s", r.status, r.body)
	case err != nil:
		return reply{}, d.deliveryUnknown(err)
	case !r.ok():
		return r, d.deliveryUnknown(fmt.Sprintf("HTTP %d: %.200s", r.status, r.body))
	case d.Mode == Sync && (id == nil || !r.isPending()):
		return r, nil
	case id == nil || id == "":
		return r, d.deliveryUnknown("the reply has no task_id")
	default:
		return r, d.remember(ctx, sent{agent, fmt.Sprint(id)})
	}
	return r, cmp.Or(d.remember(ctx, sent{}), refusal)
}

func (r reply) state() string {
	status, _ := r.field("status").(string)
	return strings.ToLower(status)
}

func (r reply) isPending() bool {
	return r.state() != "" && !slices.Contains(completed, r.state()) && !slices.Contains(failed, r.state())
}

// poll outlasts a server that is restarting. The attempt's timeout ends it.
func (d *delegation) poll(ctx context.Context) (reply, error) {
	for said := ""; ; {
		r, err := d.get(ctx, d.sent.Agent, "tasks", d.sent.TaskID)
		switch {
		case len(r.body) > maxReplyBytes:
			return reply{}, err
		case r.status/100 == 4 && r.status != http.StatusTooManyRequests:
			return r, executor.Errorf(
				"task_lost",
				"the pool answers HTTP %d for task %s: look at %s before you ask afresh",
				r.status,
				d.sent.TaskID,
				d.sent.Agent,
			)
		case err != nil || !r.ok():
		case r.state() == "":
			return r, executor.Errorf("pool_error", "task %s has no status: see %s", d.sent.TaskID, rawName)
		case !r.isPending():
			return r, nil
		case r.state() != said:
			said = r.state()
			d.reporter.Progress("task " + d.sent.TaskID + " is " + said)
		}
		select {
		case <-ctx.Done():
			return reply{}, ctx.Err()
		case <-time.After(time.Duration(d.PollSeconds * float64(time.Second))):
		}
	}
}

func (d *delegation) result(r reply) (executor.Result, error) {
	problem := r.field("error")
	if slices.Contains(failed, r.state()) || r.isPending() || problem != nil && problem != "" && problem != false || r.field("ok") == false ||
		r.field("success") == false {
		return executor.Result{}, executor.Errorf(
			"delegation_failed",
			"the pool says %.300s; after a timeout %s may still be at work, so try /talk-to",
			r.body,
			d.sent.Agent,
		)
	}
	fits := false
	for _, path := range d.AnswerFields {
		text, isText := r.field(path).(string)
		fits = fits || isText
		if answer := clean(text, d.Instruction); answer != "" {
			return executor.Result{
				Status:       executor.Pass,
				Summary:      answer,
				ProviderLive: true,
				Evidence:     []executor.Evidence{{Kind: "answer", Path: answerName}},
				Output:       map[string]any{"answer": answer, "agent": d.sent.Agent, "task_id": d.sent.TaskID},
			}, executor.WriteArtifact(d.order, answerName, []byte(answer+"\n"))
		}
	}
	if fits {
		return executor.Result{}, executor.Errorf("no_answer", "%s sent nothing but an echo or its terminal's screen: see %s", d.sent.Agent, rawName)
	}
	return executor.Result{}, executor.Errorf(
		"answer_field_unknown",
		"the reply has no text at %s: set answer_fields to fit %.300s",
		strings.Join(d.AnswerFields, ", "),
		r.body,
	)
}
