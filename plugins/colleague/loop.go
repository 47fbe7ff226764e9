package colleague

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

const finish = "finish"

// Signs that a model is lost.
const (
	maxReminders     = 2
	maxUnknownTools  = 3
	maxSameCalls     = 5
	maxCallsInATurn  = 100
	maxToolBytes     = 68_000
	tracedResultSize = 2000
)

// rut notices a model that repeats itself.
type rut struct {
	last          chat.Call
	same, unknown int
	// results has the digest of each tool's name with each of its results.
	results map[string]bool
}

// loop lets the model use tools until it calls finish. If it ends otherwise, it returns what the model last said, and a blocker.
func (w *work) loop(ctx context.Context, system, request string, tools []tool) (partial string, err error) {
	talk := &chat.Conversation{Opening: []chat.Message{{Role: "system", Content: system}, {Role: "user", Content: request}}}
	for _, t := range tools {
		talk.Tools = append(talk.Tools, t.Tool)
	}
	stuck := rut{results: map[string]bool{}}
	for turn, reminders := 0, 0; turn < w.MaxSteps; turn++ {
		reply, err := w.client.Ask(ctx, talk)
		if err != nil {
			return "", err
		}
		round := []chat.Message{{
			Role:     "assistant",
			Content:  logs.Clip(reply.Content, w.resultBytes()),
			Calls:    reply.Calls,
			Thoughts: reply.Thoughts,
		}}
		switch {
		case len(reply.Calls) > maxCallsInATurn:
			return "", &blocker{"tool_call_flood", fmt.Sprintf("the model made %d calls in one turn", len(reply.Calls))}
		case len(reply.Calls) > 0:
			results, finished, err := w.useAll(ctx, reply, tools, &stuck)
			if finished || err != nil {
				return "", err
			}
			round = append(round, results...)
		case reminders == maxReminders && reply.Cut:
			return reply.Content, &blocker{"answer_cut_off", "the model's replies reach max_tokens before it calls a tool"}
		case reminders == maxReminders:
			return reply.Content, &blocker{"no_answer", "the model stopped without calling finish"}
		default:
			reminders++
			w.reporter.Progress("the model called no tool; reminding it")
			round = append(round, chat.Message{
				Role:    "user",
				Content: "Call a tool, and be brief. If you are done, call finish with your whole answer.",
			})
		}
		talk.Rounds = append(talk.Rounds, round)
	}
	return w.lastWords(
			ctx,
			talk,
		), &blocker{
			"step_budget_exhausted",
			fmt.Sprintf("the model did not finish in %d steps: raise max_steps, or ask for less", w.MaxSteps),
		}
}

// lastWords asks, with no tools, for what the model has found so far.
func (w *work) lastWords(ctx context.Context, talk *chat.Conversation) string {
	talk.Tools = nil
	talk.Rounds = append(talk.Rounds, []chat.Message{{Role: "user", Content: "You have no steps left. Say what you have found so far."}})
	reply, _ := w.client.Ask(ctx, talk)
	return reply.Content
}

func (w *work) resultBytes() int { return min(maxToolBytes, w.client.Room()/5) }

func (w *work) useAll(ctx context.Context, reply chat.Reply, tools []tool, stuck *rut) (results []chat.Message, finished bool, err error) {
	failed := false
	for n, call := range reply.Calls {
		i := slices.IndexFunc(tools, func(t tool) bool { return t.Name == call.Name })
		if err := stuck.see(call, i >= 0); err != nil {
			return nil, false, err
		}
		var result string
		switch {
		case i < 0:
			err = fmt.Errorf("there is no tool %q here", call.Name)
		case reply.Cut:
			err = errors.New("your reply was cut off, so this was not run: do less in one step")
		case call.Name == finish && n < len(reply.Calls)-1:
			err = errors.New("call finish once, after everything else")
		case call.Name == finish && failed:
			err = errors.New("a call before this one failed: look at that first")
		default:
			result, err = tools[i].run(ctx, call.Arguments)
		}
		if ctx.Err() != nil {
			return nil, false, ctx.Err()
		}
		if err != nil {
			result = "error: " + err.Error()
			failed = true
		}
		w.note(call, result, err == nil)
		if call.Name == finish && err == nil {
			return nil, true, nil
		}
		if stuck.isNoNews(call, result) {
			result += "\n[You have had this result before. Do something else, or call finish.]"
		}
		results = append(results, chat.Message{
			Role:    "tool",
			CallID:  call.ID,
			Content: logs.Clip(result, max(2*w.resultBytes()/(1+len(reply.Calls)), 200)),
		})
	}
	return results, false, nil
}

func (r *rut) see(call chat.Call, known bool) error {
	call = chat.Call{Name: call.Name, Arguments: call.Arguments}
	r.same++
	if call != r.last {
		r.last = call
		r.same = 1
	}
	r.unknown++
	if known {
		r.unknown = 0
	}
	switch {
	case r.unknown == maxUnknownTools:
		return &blocker{"unknown_tools", fmt.Sprintf("the model keeps calling tools that it does not have, last %.60q", call.Name)}
	case r.same == maxSameCalls:
		return &blocker{"repeated_calls", fmt.Sprintf("the model made the same call of %s %d times in a row", call.Name, r.same)}
	}
	return nil
}

// isNoNews reports whether a tool has given the same result before.
func (r *rut) isNoNews(call chat.Call, result string) bool {
	key := digest.Of([]byte(call.Name + result)).String()
	seen := r.results[key]
	r.results[key] = true
	return seen
}

func (w *work) note(call chat.Call, result string, ok bool) {
	stats := &w.report.Stats
	stats.Steps++
	stats.ToolCounts[fmt.Sprintf("%.60s", call.Name)]++
	line, _ := json.Marshal(map[string]any{
		"index":     stats.Steps,
		"tool":      call.Name,
		"arguments": call.Arguments,
		"result":    logs.Clip(result, tracedResultSize),
		"ok":        ok,
	})
	w.trace = append(append(w.trace, line...), '\n')
	step := fmt.Sprintf("step %d: %s %.100s", stats.Steps, call.Name, strings.Join(strings.Fields(call.Arguments), " "))
	if !ok {
		step += fmt.Sprintf(" -> %.150s", result)
	}
	w.reporter.Progress(step)
	fmt.Fprintln(w.reporter.Stderr(), step)
}
