package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/process"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

const answerName = "answer.md"

// addEvidence keeps what was asked, run and said, under the kinds that Tau's provider nodes require.
func (a *attempt) addEvidence(ctx context.Context, result *executor.Result, s *session) error {
	events := slices.Concat(s.earlierEvents, s.raw.Bytes())
	// First, so that nothing the agent started can touch what follows.
	left := 0
	for _, pair := range a.order.Env {
		if tag, isTag := strings.CutPrefix(pair, process.TagVar+"="); isTag {
			process.Sweep(tag, 0)
			left += len(process.Find(tag, 0))
		}
	}
	workOrder, err := digest.OfFile(a.order.Paths.WorkOrder)
	add := func(kind, name string, content []byte) {
		result.Evidence = append(result.Evidence, executor.Evidence{Kind: kind, Path: name})
		err = errors.Join(err, executor.WriteArtifact(a.order, name, content))
	}
	addJSON := func(kind string, fields map[string]any) {
		fields["provider"] = a.name
		fields["work_order_sha256"] = workOrder
		add(kind, kind+".json", []byte(chat.JSON(fields)+"\n"))
	}
	add("prompt", "prompt.md", []byte(s.prompt))
	add("answer", answerName, []byte(result.Output["answer"].(string)+"\n"))
	add("events_jsonl", "events.jsonl", events)
	addJSON("provider_readiness_receipt", map[string]any{"verdict": executor.Pass, "version": a.version})
	addJSON("runtime_manifest", map[string]any{
		"agent_name": a.paneName(),
		"dag_id":     a.order.DagID,
		"node_id":    a.order.NodeID,
		"agent":      a.order.Agent,
		"attempt":    a.order.Attempt,
		"pane":       a.pane,
		"command":    s.argv,
		"model":      a.Model,
		"read_only":  !a.order.Mutates,
		"confined":   a.order.Sandbox != nil,
	})
	result.Output["provider"] = a.name
	result.Output["work_order_sha256"] = workOrder
	if a.Providers != nil {
		addJSON("orchestration_evidence_receipt", map[string]any{"verdict": result.Status, "events_sha256": digest.Of(events)})
	}
	if a.Providers != nil || a.pane != nil {
		cleanup := a.cleanup(ctx, left)
		addJSON("herdr_cleanup_receipt", cleanup)
		result.Output["cleanup"] = cleanup
	}
	return err
}
