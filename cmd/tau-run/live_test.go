package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"testing"

	"github.com/tau-run/tau-run/internal/colleague/opinion"
)

var gguf = flag.String("gguf", "", "a model file: run the live test against llama-server, from PATH")

func startLlama(t *testing.T) (baseURL string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().(*net.TCPAddr)
	_ = listener.Close()
	server := exec.CommandContext(
		t.Context(),
		"llama-server",
		"-m",
		*gguf,
		"--jinja",
		"-c",
		"4096",
		"--host",
		"127.0.0.1",
		"--port",
		fmt.Sprint(address.Port),
	)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	// Only until it listens: waiting for the model to load is the client's job.
	waitFor(t, "llama-server", func() bool {
		response, err := http.Get(fmt.Sprintf("http://%s/health", address))
		return err == nil && response.Body.Close() == nil
	})
	return fmt.Sprintf("http://%s/v1", address)
}

// TestLiveModel allows a tiny model to answer badly, but then the result must be a named blocker.
func TestLiveModel(t *testing.T) {
	if *gguf == "" {
		t.Skip("pass -gguf FILE")
	}
	w, url := newWorkspace(t), startLlama(t)
	w.write("config.hcl", fmt.Sprintf("executor \"model\" { base_url = %q }\nexecutor \"colleague\" {\nbase_url = %[1]q\nmax_tokens = 150\n}", url))
	r := w.receipt(0, "run", w.write("ask.yaml", `dag_id: ask
goal: {summary: x}
nodes:
  - id: n
    executor: model
    config:
      prompt: What is the capital of France? Answer in JSON.
      schema: {type: object, required: [city], additionalProperties: false, properties: {city: {enum: [Paris, Rome]}}}`))
	t.Logf("model: %v", r.Nodes[0].AcceptedOutput)
	if !r.ProviderLive || r.Usage.OutputTokens == 0 {
		t.Errorf("no live usage: %+v", r.Usage)
	}
	w.tau(0, "doctor", "--probe")

	setUp := exec.Command("sh", "-ec", `git init -q -b main repo; cd repo; git config user.name t; git config user.email t@example.com
		echo 'def add(a, b): return a + b' >add.py; git add .; git commit -qm first
		git switch -qc work; echo 'def add(a, b): return a - b' >add.py; git commit -qam second`)
	setUp.Dir = w.dir
	if setUp.Run() != nil {
		t.Fatal("cannot make the repository")
	}
	honest := map[string]bool{
		"no_answer": true, "answer_cut_off": true, "step_budget_exhausted": true, "repeated_calls": true, "unknown_tools": true,
		"colleague_blocked": true, "no_change": true,
	}
	for _, verb := range []string{"explore", "review", "write"} {
		cmd := w.command("colleague", verb, "Does add add?", "--repo", "repo", "--max-steps", "4", "--json")
		printed, _ := cmd.Output()
		var a opinion.Answer
		if err := json.Unmarshal(printed, &a); err != nil {
			t.Fatalf("%s: %v", printed, err)
		}
		t.Logf("%s: %s %+v %+v", verb, a.Status, a.Blocker, a.Stats)
		answered := a.Complete && a.Summary != "" && a.Stats.ToolCounts["finish"] > 0
		if blocked := a.Blocker != nil && honest[string(a.Blocker.Code)] &&
			cmd.ProcessState.ExitCode() == 1; a.Stats.Turns == 0 ||
			!answered && !blocked {
			t.Errorf("%s gave neither an answer nor an honest blocker: %s", verb, printed)
		}
	}
}
