package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tau-run/tau-run/pkg/executor"
)

// judged reads events in small pieces, as if the CLI had then exited 0.
func judged(t *testing.T, preset string, events []byte) executor.Result {
	transcript, err := newTranscript(presets()[preset].Events, nil, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	for piece := range slices.Chunk(events, 37) {
		_, _ = transcript.Write(piece)
	}
	transcript.endLine()
	return transcript.judge(0, terms{limitWait: time.Minute})
}

func TestWhatTheRealCLIsPrinted(t *testing.T) {
	want := map[string]string{
		"ok": "PASS The answer is 42. 100 10", "write": "PASS The answer is 42. 200 20", "error": "FAIL agent_error",
		"limit": "FAIL usage_limit 60", "empty": "FAIL no_answer", "gemini-empty": "FAIL agent_error",
		"down": "FAIL provider_unavailable 60", "cut": "FAIL provider_unavailable 60", "half": "FAIL provider_unavailable 60",
		"opencode-denied": "FAIL permission_refused", "claude-denied": "PASS The answer is 42. 200 20",
	}
	paths, _ := filepath.Glob("testdata/*.jsonl")
	if len(paths) < 5*len(presets()) {
		t.Fatalf("there are only %d recordings", len(paths))
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".jsonl")
		preset, kind, _ := strings.Cut(name, "-")
		events, _ := os.ReadFile(path)
		r := judged(t, preset, events)
		got := strings.TrimSuffix(fmt.Sprint(r.Status, " ", r.Code, " ", r.RetryAfterSeconds), " 0")
		if r.Status == executor.Pass {
			got = fmt.Sprintf("PASS %s %d %d", r.Summary, r.Usage.InputTokens, r.Usage.OutputTokens)
			if (r.Usage.CostUSD != nil) != (preset == "claude") {
				t.Errorf("%s: the cost is %v", name, r.Usage.CostUSD)
			}
			lastLine := bytes.LastIndexByte(bytes.TrimSpace(events), '\n')
			if cut := judged(t, preset, events[:lastLine]); cut.Status == executor.Pass {
				t.Errorf("%s passes without its last event", name)
			}
		}
		if want[name] != "" {
			kind = name
		}
		if got != want[kind] {
			t.Errorf("%s: got %q, want %q", name, got, want[kind])
		}
	}
}

func TestUsageIsCountedOnce(t *testing.T) {
	const claudeResult = `{"type": "result", "result": "x", "total_cost_usd": 1, "modelUsage": {"m": {"inputTokens": 60, "cacheReadInputTokens": 40, "outputTokens": 10}}}`
	for preset, events := range map[string]string{
		"claude": claudeResult + "\n" + claudeResult,
		"gemini": `{"type": "result", "stats": {"total_tokens": 110, "input_tokens": 100, "cached": 40, "output_tokens": 4}}`,
	} {
		got := *judged(t, preset, []byte(events)).Usage
		if got.InputTokens != 100 || got.CachedTokens != 40 || got.OutputTokens != 10 || preset == "claude" && *got.CostUSD != 1 {
			t.Errorf("%s: got %+v", preset, got)
		}
	}
}

func TestWhatIsAWaitAndWhatAFailure(t *testing.T) {
	for events, want := range map[string]string{
		`claude {"type": "result", "is_error": true, "api_error_status": 529, "result": "API Error"}`:                                "usage_limit",
		`codex {"type": "turn.failed", "error": {"message": "unexpected status 503 Service Unavailable"}}`:                           "usage_limit",
		`codex {"type": "turn.failed", "error": {"message": "stream disconnected before completion: Incomplete response returned"}}`: "agent_error",
		`gemini {"type": "error", "severity": "warning", "message": "Loop detected, stopping execution"}`:                            "agent_error",
	} {
		preset, line, _ := strings.Cut(events, " ")
		if got := judged(t, preset, []byte(line)); got.Code != want {
			t.Errorf("%s: got %s", events, got.Code)
		}
	}
}

func TestTheChecksDecideAfterARefusal(t *testing.T) {
	events, _ := os.ReadFile("testdata/opencode-denied.jsonl")
	transcript, _ := newTranscript(presets()["opencode"].Events, nil, io.Discard)
	_, _ = transcript.Write(events)
	if got := transcript.judge(0, terms{checksDecide: true}); got.Status != executor.Pass {
		t.Errorf("got %s %s", got.Status, got.Code)
	}
}

func TestTheBuiltInPresetsAreWhatAUserCouldWrite(t *testing.T) {
	if _, _, _, err := candidates(executor.Config{"preset": "claude", "presets": json.RawMessage(builtInPresets)}); err != nil {
		t.Error(err)
	}
}

func TestTheTimeThatCodexNames(t *testing.T) {
	zone := time.FixedZone("east", 3600)
	now := time.Date(2027, 1, 2, 9, 0, 0, 0, zone)
	for failure, want := range map[string]time.Time{
		"You’ve hit your usage limit. Try again at Jan 21st, 2027 5:05 PM.": time.Date(2027, 1, 21, 17, 6, 0, 0, zone),
		"Upgrade to Pro or try again at 11:30 AM.":                          time.Date(2027, 1, 2, 11, 31, 0, 0, zone),
		"Try again later.": {},
	} {
		if got := namedTime(failure, now); !got.Equal(want) {
			t.Errorf("%q: got %v, want %v", failure, got, want)
		}
	}
}

func TestAnEarlierEndDoesNotVouchForALaterAnswer(t *testing.T) {
	events, _ := os.ReadFile("testdata/opencode-ok.jsonl")
	more := `{"type": "step_start"}
{"type": "text", "part": {"text": "I was about to"}}
{"type": "step_finish", "part": {"reason": "length"}}`
	if r := judged(t, "opencode", append(events, more...)); r.Code != "answer_cut_off" {
		t.Errorf("got %s %s", r.Status, r.Code)
	}
}

// How the output is cut into pieces changes nothing, and only an answer passes.
func FuzzEvents(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.jsonl")
	for _, path := range paths {
		preset, _, _ := strings.Cut(filepath.Base(path), "-")
		events, _ := os.ReadFile(path)
		f.Add(preset, events)
	}
	all := presets()
	f.Fuzz(func(t *testing.T, preset string, events []byte) {
		whole, _ := newTranscript(all[preset].Events, nil, io.Discard)
		_, _ = whole.Write(events)
		whole.endLine()
		a, b := whole.judge(0, terms{limitWait: time.Minute}), judged(t, preset, events)
		if _, err := json.Marshal(
			a,
		); err != nil || a.Status != b.Status || a.Summary != b.Summary ||
			a.Status == executor.Pass && strings.TrimSpace(a.Summary) == "" {
			t.Fatalf("whole: %+v, %v; in pieces: %+v", a, err, b)
		}
	})
}

func TestClaudeIsCountedWithoutItsTotals(t *testing.T) {
	const message = `{"type": "assistant", "message": {"id": "%s", "usage": {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 5}}}` + "\n"
	got := *judged(t, "claude", fmt.Appendf(nil, message+message+message, "a", "a", "b")).Usage
	if want := (executor.Usage{InputTokens: 200, CachedTokens: 80, OutputTokens: 10, CostFollows: true}); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestALimitBeforeTheFirstTokenCostsNothing(t *testing.T) {
	events, _ := os.ReadFile("testdata/claude-limit.jsonl")
	if cost := judged(t, "claude", events).Usage.CostUSD; cost == nil || *cost != 0 {
		t.Errorf("got %v", cost)
	}
}

func TestCodexIsStoppedOnlyWhileItWaitsForTheNetwork(t *testing.T) {
	events, _ := os.ReadFile("testdata/codex-offline.txt")
	watch, err := presets()["codex"].Stall.watch(func() {})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = watch.stdout.Write(events)
	if watch.timer == nil || !strings.HasPrefix(watch.cause(), "waiting for network") {
		t.Errorf("no stall has begun: the cause is %q", watch.cause())
	}
	_, _ = watch.stdout.Write([]byte(`{"type":"item.started"}` + "\n"))
	if watch.timer != nil {
		t.Error("the stall has outlasted the next event")
	}
}
