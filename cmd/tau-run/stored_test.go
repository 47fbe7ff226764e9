package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/watchdog"
)

// The folders under testdata/stored were written by earlier versions. Add to them; never change them.
func TestRunsOfEveryFormatStillOpen(t *testing.T) {
	formats, _ := filepath.Glob("../../testdata/stored/format-*")
	if len(formats) != engine.Format {
		t.Fatalf("there are stored runs for %d of %d formats", len(formats), engine.Format)
	}
	for _, format := range formats {
		w := newWorkspace(t)
		if err := os.CopyFS(w.dir, os.DirFS(format)); err != nil {
			t.Fatal(err)
		}
		w.tau(0, "verify", "finished", "--key", "ed25519.pub")
		sealed, _ := os.ReadFile(w.path("finished", receipt.Name))
		if printed := w.tau(0, "status", "finished", "--json"); string(printed) != string(sealed) {
			t.Errorf("%s: status does not print the stored receipt", format)
		}
		if logs := w.tau(0, "logs", "finished"); !strings.Contains(string(logs), "not yet") {
			t.Errorf("%s: the logs are %q", format, logs)
		}
		if r := w.receipt(0, "status", "interrupted"); r.Status != engine.Interrupted {
			t.Errorf("%s: the interrupted run is %s", format, r.Status)
		}
		if r := w.receipt(0, "resume", "interrupted"); r.NodeAttempts["first"] != 1 {
			t.Errorf("%s: accepted work was repeated: %v", format, r.NodeAttempts)
		}
		w.tau(0, "verify", "interrupted")
	}
}

func TestAReceiptMustFollowFromItsJournalWhoeverSignedIt(t *testing.T) {
	w := newWorkspace(t)
	r := w.receipt(1, "run", w.write("c.yaml", "dag_id: d\ngoal: {summary: x}\nnodes: [{id: a, run: 'false'}]"))
	key, err := receipt.SigningKey(w.path("state", "keys"))
	if err != nil {
		t.Fatal(err)
	}
	r.OK, r.Status, r.Signature = true, engine.Pass, ""
	text, err := r.Sign(key)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(r.RunDir, receipt.Name), text, 0o600); err != nil {
		t.Fatal(err)
	}
	if printed := w.tau(1, "verify", "last", "--json"); !strings.Contains(string(printed), "replay_mismatch") {
		t.Errorf("verify said %s", printed)
	}
	if seen := w.receipt(0, "status", "last"); seen.Status != engine.Blocked {
		t.Errorf("status said %s", seen.Status)
	}
}

// copyHome returns a workspace whose home is a stored one. Its claims name the place that it was made in, and are told of the new one.
func copyHome(t *testing.T, stored string) workspace {
	w := newWorkspace(t)
	if err := os.CopyFS(w.path("state"), os.DirFS(stored)); err != nil {
		t.Fatal(err)
	}
	claims, _ := filepath.Glob(w.path("state", "inbox", ".tau", "claims", "*", "claim.json"))
	for _, path := range append(claims, w.path("state", "watchdog", "schedules.json")) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		w.write(strings.TrimPrefix(path, w.dir), strings.ReplaceAll(string(text), "/tmp/stored", w.dir))
	}
	for _, claim := range claims {
		rebindClaim(t, w, claim)
	}
	if err := os.Chmod(w.path("state", "inbox"), 0o700); err != nil {
		t.Fatal(err)
	}
	return w
}

// rebindClaim restores what a copy cannot keep: the inode of the claim's entry, and the link from its run.
func rebindClaim(t *testing.T, w workspace, path string) {
	var claim map[string]any
	text, _ := os.ReadFile(path)
	if err := json.Unmarshal(text, &claim); err != nil {
		t.Fatal(err)
	}
	entry, err := os.Stat(filepath.Join(filepath.Dir(path), "entry", claim["name"].(string)))
	if err != nil {
		t.Fatal(err)
	}
	claim["inode"] = entry.Sys().(*syscall.Stat_t).Ino
	text, _ = json.Marshal(claim)
	w.write(strings.TrimPrefix(path, w.dir), string(text))

	todo := w.path("state", "inbox", ".tau", "todo", filepath.Base(filepath.Dir(path)))
	if err := os.Symlink(todo, filepath.Join(claim["run_dir"].(string), "doorbell")); err != nil {
		t.Fatal(err)
	}
}

func TestAnInboxAndAWatchdogOfFormat1GoOn(t *testing.T) {
	w := copyHome(t, "../../testdata/stored/format-1/home")

	// Under that format the name deploy-preview made a reviewer, which the failed node was routed to.
	w.tau(0, "verify", "names")
	if r := w.receipt(0, "status", "names"); r.NodeAttempts["deploy-preview"] != 1 {
		t.Errorf("the run now reads as %v", r.NodeAttempts)
	}

	// The alert about it is still the same one, and still acknowledged.
	w.tau(1, "watchdog", "sweep")
	var status watchdog.Status
	if err := json.Unmarshal(w.tau(0, "watchdog", "status", "--json"), &status); err != nil {
		t.Fatal(err)
	}
	acknowledged := map[engine.Code]bool{}
	for _, alert := range status.Alerts {
		acknowledged[alert.Code] = !alert.AcknowledgedAt.IsZero()
	}
	delete(acknowledged, "contract_changed") // The journal names the contract where it was before the home was copied.
	if want := (map[engine.Code]bool{engine.TestChurn: true, "run_interrupted": false}); !maps.Equal(acknowledged, want) {
		t.Errorf("the alerts are %v", status.Alerts)
	}

	// The claim whose watcher was killed is taken up, and its run is not started again.
	w.tau(1, "watch", "--once", "--settle", "10ms")
	w.tau(0, "resume", "interrupted")
	w.tau(0, "watch", "--once", "--settle", "10ms")
	if _, err := os.Stat(w.path("state", "inbox", "done", "i.hcl")); err != nil {
		t.Error(err)
	}
	if r := w.receipt(0, "status", "interrupted"); r.NodeAttempts["first"] != 1 {
		t.Errorf("accepted work was repeated: %v", r.NodeAttempts)
	}
}
