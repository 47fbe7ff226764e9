package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// These keep replies short. A tool that has more says where to go on from.
const (
	pageBytes  = 12 << 10
	pageOfRuns = 20
	mostListed = 20
)

func clip(text string) string { return logs.Clip(text, pageBytes) }

func first[T any](all []T) []T { return append([]T{}, all[:min(len(all), mostListed)]...) }

// runReply is how one run stands.
type runReply struct {
	RunID  string `json:"run_id"`
	Status string `json:"status"`
	Goal   string `json:"goal,omitempty"`
	Reason string `json:"reason,omitempty" jsonschema:"why it has not passed, or what it has changed"`
	Branch string `json:"branch,omitempty"`
	State  string `json:"state,omitempty" jsonschema:"what it needs from a person, or what has become of its change"`

	Proof        []string `json:"proof,omitempty"`
	Proves       []string `json:"proves,omitempty"`
	DoesNotProve []string `json:"does_not_prove,omitempty"`
	CostUSD      *float64 `json:"cost_usd,omitempty"`
	Next         string   `json:"next,omitempty" jsonschema:"the command for the person"`
}

func describe(ctx context.Context, r *receipt.Receipt, err error) (runReply, error) {
	if err != nil {
		return runReply{}, err
	}
	standing := view.Fresh(context.WithoutCancel(ctx), []*receipt.Receipt{r})[0].Review
	reply := runReply{
		RunID:        r.RunID,
		Status:       string(r.Status),
		Goal:         fmt.Sprintf("%.300s", r.Goal),
		Reason:       r.Reason(),
		Branch:       r.Branch,
		Proof:        first(r.Proof()),
		Proves:       first(r.ProofScope.Proves),
		DoesNotProve: first(r.ProofScope.DoesNotProve),
		CostUSD:      r.Usage.CostUSD,
		Next:         view.ActionsOf(r, standing).Next,
	}
	if standing != nil {
		reply.State = strings.TrimSuffix(string(standing.State)+": "+standing.Note, ": ")
	}
	return reply, nil
}

type statusRequest struct {
	Run    string `json:"run,omitempty" jsonschema:"a run's id, or last; without one, runs are listed"`
	Search string `json:"search,omitempty" jsonschema:"words of an id, a goal, a variable or a reason"`
	Need   string `json:"need,omitempty" jsonschema:"decide, failed, review, running, answered, passed, landed or dropped"`
	Offset int    `json:"offset,omitempty"`
}

type statusReply struct {
	Runs       []runReply `json:"runs"`
	Total      int        `json:"total"`
	NextOffset int        `json:"next_offset,omitempty"`
}

func status(ctx context.Context, s *app.Service, in statusRequest) (statusReply, error) {
	if in.Run != "" {
		run, err := s.Open(in.Run)
		if err != nil {
			return statusReply{}, err
		}
		one, err := describe(ctx, run.Receipt, nil)
		return statusReply{Runs: []runReply{one}, Total: 1}, err
	}
	rows, err := (&view.Rows{Store: s.Runner.Store}).Flat(view.Filter{Words: in.Search, Need: view.Need(in.Need)})
	reply := statusReply{Runs: []runReply{}, Total: len(rows)}
	from := min(max(in.Offset, 0), len(rows))
	for _, row := range rows[from:min(from+pageOfRuns, len(rows))] {
		reply.Runs = append(reply.Runs, runReply{
			RunID:  row.Name,
			Status: string(row.Status),
			Goal:   fmt.Sprintf("%.120s", strings.TrimSpace(strings.Join(slices.Concat([]string{row.Label}, row.Values, []string{row.Goal}), " "))),
			Reason: fmt.Sprintf("%.160s", row.Note),
			State:  string(row.Need),
		})
	}
	if from+pageOfRuns < len(rows) {
		reply.NextOffset = from + pageOfRuns
	}
	return reply, err
}

// page is a part of a long text.
type page struct {
	About      string `json:"about,omitempty"`
	Text       string `json:"text"`
	Bytes      int    `json:"total_bytes"`
	NextOffset int    `json:"next_offset,omitempty"`
}

// pageOf ends with a whole line if it can. A negative offset counts from the end.
func pageOf(text string, offset int) page {
	if offset < 0 {
		offset += len(text)
	}
	offset = min(max(offset, 0), len(text))
	p := page{Text: text[offset:], Bytes: len(text)}
	if len(p.Text) > pageBytes {
		p.Text = p.Text[:cmp.Or(strings.LastIndexByte(p.Text[:pageBytes], '\n')+1, pageBytes)]
		p.NextOffset = offset + len(p.Text)
	}
	return p
}

type textRequest struct {
	Run     string `json:"run" jsonschema:"a run's id, or last"`
	Node    string `json:"node,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	Offset  int    `json:"offset,omitempty" jsonschema:"in bytes; a negative one counts from the end"`
}

func diff(ctx context.Context, s *app.Service, in textRequest) (page, error) {
	run, err := s.Open(in.Run)
	if err != nil {
		return page{}, err
	}
	change, err := run.Change(ctx, view.ChangeQuery{Node: in.Node, Attempt: in.Attempt})
	p := pageOf(change.Readable(), in.Offset)
	p.About = change.Reason
	return p, err
}

func readLogs(_ context.Context, s *app.Service, in textRequest) (page, error) {
	dir, err := s.Find(in.Run)
	if err != nil {
		return page{}, err
	}
	chunks, err := (&view.Logs{Dir: dir, Node: in.Node, Attempt: in.Attempt}).Poll()
	var text strings.Builder
	for _, chunk := range chunks {
		fmt.Fprintf(&text, "==> %s <==\n%s\n", chunk.Path, logs.Plain(chunk.Text))
	}
	return pageOf(text.String(), in.Offset), err
}

type runRequest struct {
	Run string `json:"run" jsonschema:"a run's id, or last"`
}

func verify(ctx context.Context, s *app.Service, in runRequest) (runReply, error) {
	r, err := s.Verify(in.Run, "")
	return describe(ctx, r, err)
}
