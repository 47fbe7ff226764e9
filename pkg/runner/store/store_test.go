package store

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// begun returns a run of one gate that has started, and whose lock is held.
func begun(t *testing.T, s Store, id string) *Folder {
	t.Helper()
	text := "dag_id: " + id + "\ngoal: {summary: x}\nnodes: [{id: n, executor: human}]"
	c, found := contract.FromDocument(document.Parse("c.yaml", []byte(text)), contract.Options{})
	if c == nil {
		t.Fatal(found)
	}
	dir, err := s.Reserve(c, nil)
	check(t, err)
	f, err := s.Claim(dir, Patience)
	check(t, err)
	t.Cleanup(f.Close)
	check(t, f.Begin(engine.Event{Type: engine.RunStarted, Format: engine.Format, RunID: f.NewID(c, nil), Contract: c}))
	check(t, f.Sync())
	return f
}

func sealed(t *testing.T, s Store, id string) string {
	t.Helper()
	f := begun(t, s, id)
	_, err := f.Seal()
	check(t, err)
	f.Close()
	return f.Dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func codeOf(err error) string {
	if err == nil {
		return ""
	}
	return problem.Of(err).Code
}

func TestFindingARun(t *testing.T) {
	s := Store{home.Home(t.TempDir())}
	first := sealed(t, s, "fix-a")
	second := sealed(t, s, "fix-b")
	earlier := time.Now().Add(-time.Hour)
	check(t, os.Chtimes(filepath.Join(first, lockName), earlier, earlier))
	for ref, want := range map[string]struct{ dir, code string }{
		"last":               {dir: second},
		filepath.Base(first): {dir: first},
		"fix-a":              {dir: first},
		first:                {dir: first},
		"fix":                {code: "run_ambiguous"},
		"other":              {code: NotFound},
		"":                   {code: NotFound},
	} {
		if dir, err := s.Find(ref); dir != want.dir || codeOf(err) != want.code {
			t.Errorf("%q gives %q and %v", ref, dir, err)
		}
	}
}

func TestWhatAFolderIsTakenFor(t *testing.T) {
	remove := func(names ...string) func(string) error {
		return func(dir string) (err error) {
			for _, name := range names {
				err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
			}
			return err
		}
	}
	emptyJournal := func(dir string) error { return os.Truncate(filepath.Join(dir, journal.Name), 0) }
	for name, c := range map[string]struct {
		seal                   bool
		then                   func(dir string) error
		read, verify           string
		unsealed, neverStarted bool
	}{
		"sealed":                        {seal: true, then: remove()},
		"killed before its receipt":     {then: remove(), verify: receipt.Missing, unsealed: true},
		"its receipt taken away":        {seal: true, then: remove(receipt.Name), verify: receipt.Missing},
		"killed before its first event": {then: emptyJournal, read: NotFound, verify: Damaged, unsealed: true, neverStarted: true},
		"its journal emptied":           {seal: true, then: emptyJournal, read: Damaged, verify: Damaged},
	} {
		t.Run(name, func(t *testing.T) {
			s := Store{home.Home(t.TempDir())}
			f := begun(t, s, "d")
			if c.seal {
				_, err := f.Seal()
				check(t, err)
			}
			f.Close()
			check(t, c.then(f.Dir))
			if _, _, err := Read(f.Dir); codeOf(err) != c.read {
				t.Errorf("reading gives %v", err)
			}
			if _, _, err := s.Verify(f.Dir); codeOf(err) != c.verify {
				t.Errorf("verifying gives %v", err)
			}
			if IsUnsealed(f.Dir) != c.unsealed || NeverStarted(f.Dir) != c.neverStarted {
				t.Errorf("unsealed is %v, and never started %v", IsUnsealed(f.Dir), NeverStarted(f.Dir))
			}
		})
	}
}

func TestOneWriterGetsEachRequestOnce(t *testing.T) {
	s := Store{home.Home(t.TempDir())}
	f := begun(t, s, "d")
	if _, err := s.Open(f.Dir, time.Millisecond); codeOf(err) != Active || !Alive(f.Dir) {
		t.Errorf("a second writer gets %v", err)
	}
	request := Request{ID: "one", Action: Cancel}
	check(t, request.Post(f.Dir))
	if taken := append(f.TakeRequests(), f.TakeRequests()...); len(taken) != 1 || taken[0] != request || request.Answer(f.Dir) != nil {
		t.Fatalf("the writer got %v", taken)
	}
	check(t, f.Reply(request, Answer{}))
	if answer := request.Answer(f.Dir); answer == nil || answer.Refusal != nil {
		t.Errorf("the answer is %v", answer)
	}
}

func TestARetiredRunStillVerifiesUnderItsName(t *testing.T) {
	s := Store{home.Home(t.TempDir())}
	f, err := s.Open(sealed(t, s, "d"), Patience)
	check(t, err)
	defer f.Close()
	check(t, f.Retire())
	moved, _ := filepath.Glob(filepath.Join(f.Dir, PreviousDir, "*"))
	if len(moved) != 1 || Head(f.Dir) != "" {
		t.Fatalf("it was moved to %q", moved)
	}
	_, _, err = s.Verify(moved[0])
	check(t, err)
}
