package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const superseded = "SUPERSEDED"

// replay is a run as it is, or as it was after some event.
type replay struct {
	key, dir string
	run      *engine.Run
	receipt  *receipt.Receipt
	// length is the whole journal's, and caption says what the event was.
	length  int
	caption string
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func (s *Server) replay(r *http.Request) (*replay, error) {
	dir, err := s.find(r.PathValue("run"))
	if err != nil {
		return nil, err
	}
	at, _ := strconv.Atoi(r.FormValue("at"))
	p := &replay{key: fmt.Sprint(dir, " ", at, " ", versionOf(dir)), dir: dir}
	if s.last != nil && s.last.key == p.key {
		return s.last, nil
	}
	if p.receipt, p.run, err = runner.Inspect(dir); err != nil {
		return nil, err
	}
	if p.length = p.receipt.Journal.Length; at > 0 && at < p.length {
		err = p.rewind(at)
	}
	if err == nil {
		s.last = p
	}
	return p, err
}

func (p *replay) rewind(at int) error {
	_, err := journal.Read(filepath.Join(p.dir, journal.Name), func(e engine.Event, head journal.Head) (err error) {
		if head.Length == 1 {
			p.run, err = engine.New(e)
		} else if head.Length <= at {
			_, err = p.run.Apply(e)
		}
		if head.Length == at && err == nil {
			p.receipt, p.caption = receipt.Of(p.run, head, p.dir, true), strings.TrimSpace(strings.ReplaceAll(e.Type, "_", " ")+" "+e.Node)
		}
		return err
	})
	return err
}

type graphNode struct {
	ID       string `json:"id"`
	Kind     string `json:"kind"`
	Status   string `json:"status"`
	Code     string `json:"code,omitempty"`
	Attempts int    `json:"attempts"`
	// Items has the status of each item of a for_each.
	Items []string `json:"items,omitempty"`
}

type graphEdge struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Label string `json:"label,omitempty"`
	Back  bool   `json:"back,omitempty"`
}

func (p *replay) describe(n *engine.Node) graphNode {
	stands := p.receipt.Nodes[n.Index]
	node := graphNode{ID: n.ID, Kind: cmp.Or(n.Seat, n.Executor), Status: stands.Status, Code: stands.Code, Attempts: stands.AttemptCount}
	if n.Superseded() {
		node.Status = superseded
	}
	for _, t := range n.Tasks() {
		if t.Item != nil && !n.Superseded() {
			node.Items = append(node.Items, p.unlessDead(t.Status()))
		}
	}
	return node
}

func (p *replay) unlessDead(status string) string {
	if status == engine.Running && p.receipt.Status == engine.Interrupted {
		return engine.Interrupted
	}
	return status
}

func (s *Server) graph(r *http.Request) (any, error) {
	p, err := s.replay(r)
	if err != nil {
		return nil, err
	}
	nodes, edges := []graphNode{}, []graphEdge{}
	for _, n := range p.run.Nodes {
		nodes = append(nodes, p.describe(n))
	}
	for _, link := range p.run.Graph.Links {
		edges = append(edges, graphEdge{link.From.ID, link.To.ID, receipt.Condition(link.Edge), link.Back})
	}
	whole := *p.receipt
	whole.Nodes, whole.NodeAttempts = nil, nil
	return map[string]any{"receipt": whole, "nodes": nodes, "edges": edges, "length": p.length, "caption": p.caption}, nil
}
