package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
)

// scriptedReply is one line of a model server's script.
type scriptedReply struct {
	Say, Call  string
	With       json.RawMessage
	Status     int
	RetryAfter string `json:"retry_after"`
	Hang       bool
	// Counted is what it says that a long prompt has, as a server does that has cut it.
	Counted int
}

// modelServer FILE stands in for a model on loopback, and sets $COLLEAGUE_BASE_URL. It gives the
// file's replies in turn, repeating the last, and saves each request as requests/N.json. NONCE in a reply is the request's.
func modelServer(ts *testscript.TestScript, _ bool, args []string) {
	replies := strings.Split(strings.TrimSpace(ts.ReadFile(args[0])), "\n")
	dir := ts.Getenv("WORK") + "/requests"
	ts.Check(os.RemoveAll(dir))
	ts.Check(os.Mkdir(dir, 0o700))
	var mu sync.Mutex
	served, routes := 0, http.NewServeMux()
	routes.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data": [{"id": "scripted", "max_model_len": 8000}]}`)
	})
	routes.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var reply scriptedReply
		mu.Lock()
		served++
		_ = os.WriteFile(fmt.Sprintf("%s/%d.json", dir, served), append(body, r.Header.Get("Authorization")...), 0o600)
		err := json.Unmarshal([]byte(strings.ReplaceAll(replies[min(served, len(replies))-1], "NONCE", string(nonceOf.Find(body)))), &reply)
		mu.Unlock()
		delta := map[string]any{"content": reply.Say}
		switch {
		case err != nil:
			panic(err)
		case reply.Hang:
			<-r.Context().Done()
			return
		case reply.Status != 0:
			w.Header().Set("Retry-After", reply.RetryAfter)
			http.Error(w, reply.Say, reply.Status)
			return
		case reply.Call != "":
			delta["tool_calls"] = []any{map[string]any{"index": 0, "function": map[string]any{"name": reply.Call, "arguments": string(reply.With)}}}
		}
		event, _ := json.Marshal(map[string]any{"choices": []any{map[string]any{"delta": delta, "finish_reason": "stop"}}})
		w.Header().Set("Content-Type", "text/event-stream")
		counted := 100
		if len(body) > 4096 {
			counted = cmp.Or(reply.Counted, len(body)/3)
		}
		usage := fmt.Sprintf(`{"choices": [], "usage": {"prompt_tokens": %d, "completion_tokens": 10}}`, counted)
		fmt.Fprintf(w, "data: %s\n\ndata: %s\n\ndata: [DONE]\n\n", event, usage)
	})
	server := httptest.NewServer(routes)
	ts.Defer(server.Close)
	ts.Setenv("COLLEAGUE_BASE_URL", server.URL+"/v1")
}
