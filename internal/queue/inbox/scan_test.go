package inbox

import (
	"errors"
	"os"
	"testing"
	"time"
)

func TestAnEntrySettlesFromWhenItLastChanged(t *testing.T) {
	in := Inbox(t.TempDir())
	path := in.path("a.hcl")
	// A copy that keeps its original's time is new all the same.
	longAgo := time.Now().Add(-24 * time.Hour)
	if err := errors.Join(in.prepare(true), os.WriteFile(path, []byte(`node "n" {}`), 0o600), os.Chtimes(path, longAgo, longAgo)); err != nil {
		t.Fatal(err)
	}
	time.Sleep(100 * time.Millisecond)
	for settle, want := range map[time.Duration]int{50 * time.Millisecond: 1, time.Hour: 0} {
		w := &Watcher{Inbox: in, Settle: settle}
		if settled, _, err := w.look(time.Now()); err != nil || len(settled) != want {
			t.Errorf("with %v to settle, the first look finds %q, %v", settle, settled, err)
		}
	}
}
