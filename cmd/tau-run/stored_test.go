package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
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
	r.Sign(key)
	if err := os.WriteFile(filepath.Join(r.RunDir, receipt.Name), r.Text(), 0o600); err != nil {
		t.Fatal(err)
	}
	if printed := w.tau(1, "verify", "last", "--json"); !strings.Contains(string(printed), "replay_mismatch") {
		t.Errorf("verify said %s", printed)
	}
	if seen := w.receipt(0, "status", "last"); seen.Status != engine.Blocked {
		t.Errorf("status said %s", seen.Status)
	}
}
