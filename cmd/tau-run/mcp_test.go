package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type mcpClient struct {
	workspace
	session  *mcp.ClientSession
	progress chan string
}

func connectMCP(t *testing.T, w workspace) mcpClient {
	c := mcpClient{workspace: w, progress: make(chan string, 1000)}
	options := &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { c.progress <- r.Params.Message },
	}
	var err error
	c.session, err = mcp.NewClient(
		&mcp.Implementation{Name: "test"},
		options,
	).Connect(
		t.Context(),
		&mcp.CommandTransport{Command: w.command("mcp")},
		nil,
	)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.session.Close() })
	return c
}

func (c mcpClient) try(ctx context.Context, tool, arguments string) (string, error) {
	call := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}
	call.SetProgressToken(tool)
	result, err := c.session.CallTool(ctx, call)
	if err != nil {
		return "", err
	}
	return result.Content[0].(*mcp.TextContent).Text, nil
}

// expect returns the reply, which must match a pattern and be short.
func (c mcpClient) expect(tool, arguments, pattern string) string {
	c.Helper()
	reply, err := c.try(c.Context(), tool, arguments)
	if err != nil || !regexp.MustCompile(pattern).MatchString(reply) || len(reply) > 20<<10 {
		c.Fatalf("%s %s: want %s, got %v and %d bytes: %.2000s", tool, arguments, pattern, err, len(reply), reply)
	}
	return reply
}

const scriptedAgent = `sandbox = "off"
executor "agent" {
  presets = { script = { command = ["bash", "agent.sh"], events = [{ when = { said = ".+" }, answer = "said", done = true }] } }
}
executor "model" { base_url = "URL" }
executor "colleague" { base_url = "URL" }`

func newMCPWorkspace(t *testing.T) workspace {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		message := fmt.Sprintf(`{"content": "Keep them.\n%s"}`, nonceOf.Find(body))
		if bytes.Contains(body, []byte(`"verdict"`)) {
			message = `{"tool_calls": [{"function": {"name": "finish", "arguments": {"summary": "It is sound.", "verdict": "PASS"}}}]}`
		} else if bytes.Contains(body, []byte(`"tools"`)) {
			message = `{"tool_calls": [{"function": {"name": "finish", "arguments": {"summary": "One file."}}}]}`
		}
		fmt.Fprintf(w, `{"data": [{"id": "m"}], "choices": [{"message": %s}]}`, message)
	}))
	t.Cleanup(server.Close)
	w := newWorkspace(t)
	w.write("config.hcl", strings.ReplaceAll(scriptedAgent, "URL", server.URL+"/v1"))
	w.write("app/agent.sh", `if grep -q Hang; then sleep 600; fi; seq 9000 >numbers; echo '{"said": "Done."}'`)
	w.inApp("init", "-q", "-b", "main")
	w.inApp("add", ".")
	w.inApp("commit", "-qm", "first")
	w.write("app/more", "text")
	w.inApp("add", ".")
	w.inApp("commit", "-qm", "second")
	return w
}

func TestMCPHasTheDocumentedToolsAndNoneThatIsAPersons(t *testing.T) {
	t.Parallel()
	listed, err := connectMCP(t, newWorkspace(t)).session.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile("../../docs/mcp.md")
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name+map[bool]string{true: "?"}[tool.Annotations.ReadOnlyHint])
		if tool.OutputSchema == nil || !bytes.Contains(page, []byte("`"+tool.Name+"`")) {
			t.Errorf("%s lacks a schema, or its place in the manual", tool.Name)
		}
	}
	if got := strings.Join(names, " "); got != "ask diff? do explore logs? one_shot plan? prove review status? submit validate? verify?" {
		t.Error(got)
	}
}

func TestEachMCPToolDoesItsWork(t *testing.T) {
	t.Parallel()
	w := newMCPWorkspace(t)
	c := connectMCP(t, w)
	w.write("bad.yaml", "dag_id: d\ngoal: {summary: x}\nnodes: [{id: a, rum: x}]")
	good := w.write("good.yaml", "dag_id: d\ngoal: {summary: x}\nvariables: [{name: n}]\nnodes: [{id: a, run: 'true'}]")
	c.expect("validate", `{"path": "bad.yaml"}`, `bad.yaml:3.*unknown_key.*"ok":false|"ok":false.*bad.yaml:3`)
	c.expect("plan", `{"path": "good.yaml", "vars": {"n": 1}}`, `"chart"`)
	c.expect("submit", `{"path": "good.yaml", "vars": {"n": 1}}`, `inbox/`)
	c.expect("status", `{"run": "nothing"}`, `run_not_found.*\nnext: `)

	c.expect("do", `{"repo": "app", "task": "Count.", "agent": "script", "reviewer": "none", "test": "test -f numbers"}`, `"branch":"tau/task-`)
	if news := <-c.progress; !strings.HasPrefix(news, "task-") {
		t.Errorf("the first progress is %q", news)
	}
	c.expect("verify", `{"run": "last"}`, `"status":"PASS"`)
	c.expect("diff", `{"run": "last"}`, `"next_offset":\d+`)
	c.expect("diff", `{"run": "last", "offset": -20}`, `\+9000`)
	c.expect("logs", `{"run": "last"}`, `Done`)
	c.expect("prove", `{"repo": "app", "test": "test -f more"}`, `"status":"PASS"`)

	c.expect("review", `{"repo": "app", "base": "main~1"}`, `PASS\\nIt is sound`)
	c.expect("explore", `{"repo": "app", "question": "What is here?"}`, `One file`)
	c.expect("ask", `{"whom": "model:m", "question": "Line ends?"}`, `Keep them`)
	c.expect("one_shot", `{"handlers": ["model:m", "model:n"], "question": "Line ends?"}`, `2 of 2 answered`)

	w.tau(0, "run", good, "--each", w.write("rows.jsonl", strings.Repeat(`{"n": 1}`+"\n", 25)))
	c.expect("status", `{}`, `"next_offset":20`)
	c.expect("status", `{"need": "review", "search": "count"}`, `"total":1\b`)
}

func TestCancellingAnMCPCallInterruptsItsRun(t *testing.T) {
	t.Parallel()
	c := connectMCP(t, newMCPWorkspace(t))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for news := range c.progress {
			if strings.Contains(news, "RUNNING") {
				cancel()
			}
		}
	}()
	if _, err := c.try(ctx, "do", `{"repo": "app", "task": "Hang.", "agent": "script", "reviewer": "none", "test": "true"}`); err == nil {
		t.Fatal("the call was not cancelled")
	}
	waitFor(t, "the run to stop", func() bool {
		reply, _ := c.try(t.Context(), "status", `{"run": "last"}`)
		return strings.Contains(reply, "INTERRUPTED")
	})
}
