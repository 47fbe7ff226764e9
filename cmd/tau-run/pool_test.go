package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// fakePool stands in for an Agent Pool server. An agent's id says how it behaves, and each instruction is saved as posts/AGENT-N.
type fakePool struct {
	dir    string
	mu     sync.Mutex
	posted map[string]int
	tasks  map[string]string
}

func (p *fakePool) has(name string) bool {
	_, err := os.Stat(filepath.Join(p.dir, name))
	return err == nil
}

func (p *fakePool) list(w http.ResponseWriter, _ *http.Request) {
	if p.has("unlisted") {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	}
	agents := []any{map[string]string{"id": "dormant", "state": "off"}}
	for id := range strings.FieldsSeq("dora devops trading reviewer psak me stale echo bare hang broken crashed odd slow noid fickle scribe judge sleepy1 sleepy2 sleepy3 sleepy4 sleepy5 sleepy6 sleepy7 sleepy8") {
		agents = append(agents, map[string]string{"id": id, "state": "idle"})
	}
	_ = json.NewEncoder(w).Encode(agents)
}

var (
	nonceOf = regexp.MustCompile(`[A-Z]+-[0-9A-F]{8}`)
	entryOf = regexp.MustCompile(`### (candidate-\w+)\n((?:.+\n)*)`)
)

// answer gives the text of say-AGENT if there is one. For a judge, BEST there is the entry that has "best" in it, and ALL every entry.
func (p *fakePool) answer(agent, instruction string, turn int) string {
	nonce := nonceOf.FindString(instruction)
	said, err := os.ReadFile(filepath.Join(p.dir, "say-"+agent))
	best, all := "", ""
	for _, entry := range entryOf.FindAllStringSubmatch(instruction, -1) {
		all += entry[1] + " "
		if strings.Contains(entry[2], "best") {
			best = entry[1]
		}
	}
	switch {
	case err == nil:
		return strings.NewReplacer("BEST", best, "ALL", all).Replace(string(said)) + nonce
	case agent == "stale":
		return "An old answer.\nONESHOT-00000000"
	case agent == "echo":
		return "You asked: " + instruction
	case agent == "bare":
		return nonce
	case agent == "fickle":
		return fmt.Sprintf("POSITION: view %d\n%s", turn, nonce)
	case strings.HasPrefix(agent, "sleepy"):
		time.Sleep(time.Second)
	}
	return fmt.Sprintf("❯ [Asked by me] %s\n✻ Thinking…\nPOSITION: %s has a view.\n%s\n────────\n❯", instruction, agent, nonce)
}

func (p *fakePool) delegate(w http.ResponseWriter, r *http.Request) {
	var job struct {
		Agent             string `json:"to_agent"`
		Instruction, Mode string
		Seconds           int `json:"timeout_sec"`
	}
	if json.NewDecoder(r.Body).Decode(&job) != nil || job.Agent == "nobody" {
		http.NotFound(w, r)
		return
	}
	p.mu.Lock()
	p.posted[job.Agent]++
	turn := p.posted[job.Agent]
	id := fmt.Sprint(job.Agent, "-", turn)
	_ = os.WriteFile(filepath.Join(p.dir, "posts", id), []byte(job.Instruction+"\n"), 0o600)
	_ = os.WriteFile(filepath.Join(p.dir, "last-post"), fmt.Appendln(nil, r.PathValue("caller"), job.Agent, job.Mode, job.Seconds), 0o600)
	p.tasks[id] = job.Instruction
	p.mu.Unlock()
	switch {
	case job.Agent == "noid":
		fmt.Fprint(w, `{}`)
	case job.Mode == "async":
		fmt.Fprintf(w, `{"task_id": %q}`, id)
	default:
		p.report(w, job.Agent, id, turn)
	}
}

func (p *fakePool) report(w http.ResponseWriter, agent, id string, turn int) {
	p.mu.Lock()
	instruction := p.tasks[id]
	p.mu.Unlock()
	reply := map[string]any{"status": "completed", "result": p.answer(agent, instruction, turn)}
	switch {
	case agent == "hang" || agent == "slow" && !p.has("finish"):
		_ = os.WriteFile(filepath.Join(p.dir, "polled"), nil, 0o600)
		reply["status"] = "running"
	case agent == "broken":
		reply["status"] = "FAILED"
	case agent == "crashed":
		reply["error"] = map[string]string{"message": "it crashed"}
	case agent == "odd":
		reply = map[string]any{"data": map[string]string{"said": "Odd."}}
	}
	_ = json.NewEncoder(w).Encode(reply)
}

func startPool(dir string) *httptest.Server {
	_ = os.Mkdir(filepath.Join(dir, "posts"), 0o700)
	p := &fakePool{dir: dir, posted: map[string]int{}, tasks: map[string]string{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/agents/summary", p.list)
	routes.HandleFunc("POST /api/agents/{caller}/delegate", p.delegate)
	routes.HandleFunc("GET /api/agents/{agent}/tasks/{id}", func(w http.ResponseWriter, r *http.Request) {
		turn := 0
		_, _ = fmt.Sscanf(r.PathValue("id"), r.PathValue("agent")+"-%d", &turn)
		p.report(w, r.PathValue("agent"), r.PathValue("id"), turn)
	})
	return httptest.NewServer(routes)
}

// poolServer serves $POOL_URL on loopback.
func poolServer(ts *testscript.TestScript, _ bool, _ []string) {
	server := startPool(ts.Getenv("WORK"))
	ts.Defer(server.Close)
	ts.Setenv("POOL_URL", server.URL)
}

func poolWorkspace(t testing.TB) workspace {
	w := newWorkspace(t)
	server := startPool(w.dir)
	t.Cleanup(server.Close)
	w.write("config.hcl", fmt.Sprintf(`executor "pool" { base_url = %q }`, server.URL))
	return w
}

func TestAQuestionArrivesIntact(t *testing.T) {
	w := poolWorkspace(t)
	const question = "Say \"hi\", it's `id` and $(touch owned) ${x} %{y} \\n\n\tsecond line: สวัสดี <b>"
	w.tau(0, "ask", "dora", question)
	w.tau(0, "one-shot", question, "--handler", "pool:psak")
	asked, _ := os.ReadFile(w.path("posts/dora-1"))
	shot, _ := os.ReadFile(w.path("posts/psak-1"))
	if string(asked) != question+"\n" || !strings.HasPrefix(string(shot), question+"\n\n") {
		t.Errorf("got %q and %q", asked, shot)
	}
}

func TestConcurrentQuestionsLoseNoTurnAndKeepTen(t *testing.T) {
	w := poolWorkspace(t)
	for _, wave := range []struct{ asked, kept int }{{8, 8}, {4, 10}} {
		var asking sync.WaitGroup
		for i := range wave.asked {
			asking.Go(func() {
				if out, err := w.command("ask", "dora", fmt.Sprint("question ", i)).CombinedOutput(); err != nil {
					t.Errorf("%v: %s", err, out)
				}
			})
		}
		asking.Wait()
		if turns := strings.Count(string(w.tau(0, "ask", "--continue", "--print-contract", "dora", "more")), `\nQ: `); turns != wave.kept {
			t.Errorf("there are %d turns, want %d", turns, wave.kept)
		}
	}
}

func BenchmarkOneShotOfEightSlowSeats(b *testing.B) {
	w, args := poolWorkspace(b), []string{"one-shot", "Why?", "--min-answered", "8"}
	for i := range 8 {
		args = append(args, "--handler", fmt.Sprint("pool:sleepy", i+1))
	}
	for b.Loop() {
		w.tau(0, args...)
	}
}
