package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/rogpeppe/go-internal/testscript"
)

// memoryChatServer stands in for the Memory service at $TAU_MEMORY_URL. It takes a question for its route, and cannot recall for BREAK.
func memoryChatServer(ts *testscript.TestScript, _ bool, _ []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ Q, Scope string }
		switch err := json.NewDecoder(r.Body).Decode(&asked); {
		case err != nil || asked.Scope != "tau":
			http.Error(w, "bad request", http.StatusBadRequest)
		case r.URL.Path == "/intent":
			fmt.Fprintf(w, `{"action": %q}`, asked.Q)
		case asked.Q == "BREAK":
			http.Error(w, "down", http.StatusBadGateway)
		default:
			fmt.Fprint(w, `{"results": [{"_key": "lesson-1", "solution": "Keep the line ends."}], "mocked": true}`)
		}
	}))
	ts.Defer(server.Close)
	ts.Setenv("TAU_MEMORY_URL", server.URL)
}
