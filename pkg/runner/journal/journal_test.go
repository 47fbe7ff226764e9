package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// Any change to a journal is refused or only shortens it. With its hashes made anew, the engine refuses it without a crash.
func FuzzJournal(f *testing.F) {
	genuine := map[digest.Sum]bool{{}: true}
	for _, name := range []string{"finished", "interrupted"} {
		path := filepath.Join("../../../testdata/stored/format-1", name, Name)
		if _, err := Read(path, func(_ engine.Event, head Head) error {
			genuine[head.Hash] = true
			return nil
		}); err != nil {
			f.Fatal(err)
		}
		text, _ := os.ReadFile(path)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var head Head
		for line := range bytes.Lines(text) {
			if _, next, err := parse(line, head); err == nil {
				head = next
			}
		}
		if !genuine[head.Hash] {
			t.Fatalf("it accepts the head %s", head.Hash)
		}
		var run *engine.Run
		for line := range bytes.Lines(text) {
			var r record
			err := document.UnmarshalJSON(line, &r)
			if err == nil {
				run, err = Fold(run, r.Event)
			}
			if err != nil {
				return
			}
		}
	})
}
