package store

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// requestsDir is where a request waits for the process that is running the run.
const requestsDir = "requests"

const (
	requestSuffix = ".json"
	answerSuffix  = ".answer"
)

// Action is what a person can ask of a run.
type Action string

// The actions.
const (
	Approve    Action = "approve"
	Reject     Action = "reject"
	Repair     Action = "repair"
	Cancel     Action = "cancel"
	ChangeGoal Action = "change_goal"
)

// Request is a person's decision about a run.
type Request struct {
	// ID makes it count once, however often it is made.
	ID        string            `json:"id"`
	Action    Action            `json:"action"`
	Node      string            `json:"node,omitempty"`
	By        string            `json:"by,omitempty"`
	Reason    string            `json:"reason,omitempty"`
	Binding   string            `json:"binding,omitempty"`
	Successor *engine.Successor `json:"successor,omitempty"`
}

// Answer is what became of a request. It was granted if there is no refusal.
type Answer struct{ Refusal *problem.Problem }

func requestPath(dir, id, suffix string) string { return filepath.Join(dir, requestsDir, id+suffix) }

// Post leaves a request for the writer of the run in dir.
func (r Request) Post(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, requestsDir), 0o700); err != nil {
		return err
	}
	return durable.WriteJSON(requestPath(dir, r.ID, requestSuffix), r)
}

// Answer returns the writer's answer, or nil while there is none.
func (r Request) Answer(dir string) *Answer {
	var answer Answer
	text, err := os.ReadFile(requestPath(dir, r.ID, answerSuffix))
	if err != nil || document.UnmarshalJSON(text, &answer) != nil {
		return nil
	}
	return &answer
}

// Withdraw removes the request and its answer.
func (r Request) Withdraw(dir string) {
	_ = os.Remove(requestPath(dir, r.ID, requestSuffix))
	_ = os.Remove(requestPath(dir, r.ID, answerSuffix))
}

// TakeRequests returns the requests that wait, each only once.
func (f *Folder) TakeRequests() (requests []Request) {
	entries, _ := os.ReadDir(filepath.Join(f.Dir, requestsDir))
	for _, entry := range entries {
		id, isRequest := strings.CutSuffix(entry.Name(), requestSuffix)
		if !isRequest {
			continue
		}
		var request Request
		path := requestPath(f.Dir, id, requestSuffix)
		text, _ := document.ReadFile(path)
		if document.UnmarshalJSON(text, &request) == nil && request.ID == id && os.Remove(path) == nil {
			requests = append(requests, request)
		}
	}
	return requests
}

// Reply answers a request.
func (f *Folder) Reply(request Request, answer Answer) error {
	return durable.WriteJSON(requestPath(f.Dir, request.ID, answerSuffix), answer)
}
