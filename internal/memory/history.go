package memory

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/parallel"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// cacheFormat changes with the fields of a fact, so that an older cache is built again.
const cacheFormat = 1

// fact is what is remembered of one run.
type fact struct {
	// Changed is when its journal last grew, and IsOver is set once only a person can add to that.
	Changed time.Time
	IsOver  bool

	RunID, DagID string
	Started      time.Time
	Status       engine.Status
	// Subject is its goal, and Words all else that it can be asked about by.
	Subject, Words string
	Reason, Tests  string
	Reviews        []string
	Comments       []string
	Usage          engine.Usage
	UsedModel      bool
	// IsTurn is set for the chat's own runs, which are not recalled.
	IsTurn bool
}

type cache struct {
	Format int
	Facts  map[string]fact
}

// history returns a fact for each run, the latest first. Its cache only saves time, and can be deleted.
func history(runs store.Store) ([]fact, error) {
	path := runs.Home.Path("cache", "memory.json")
	var known cache
	if text, _ := os.ReadFile(path); json.Unmarshal(text, &known) != nil || known.Format != cacheFormat {
		known.Facts = nil
	}
	entries, err := runs.List("")
	facts := make([]fact, len(entries))
	var hasNews atomic.Bool
	parallel.Each(len(entries), runtime.NumCPU(), func(i int) {
		facts[i] = known.Facts[entries[i].Name]
		if !facts[i].IsOver || !facts[i].Changed.Equal(entries[i].Changed) {
			facts[i] = factOf(entries[i])
			hasNews.Store(true)
		}
	})
	if hasNews.Load() || len(known.Facts) != len(facts) {
		now := cache{cacheFormat, map[string]fact{}}
		for i, entry := range entries {
			now.Facts[entry.Name] = facts[i]
		}
		_ = durable.PutJSON(path, now) // Without it, the next question takes longer.
	}
	return slices.DeleteFunc(facts, func(f fact) bool { return f.RunID == "" || f.IsTurn }), err
}

// factOf returns the zero value for a run that cannot be read.
func factOf(entry store.Entry) fact {
	r, run, err := store.Read(entry.Dir)
	if err != nil {
		return fact{}
	}
	words := []string{r.RunID, r.Branch, string(contract.JSON(r.Vars))}
	if r.Target != nil {
		words = append(words, filepath.Base(r.Target.Path))
	}
	f := fact{
		Changed:  entry.Changed,
		IsOver:   r.Signature != "",
		RunID:    r.RunID,
		DagID:    r.DagID,
		Started:  r.StartedAt,
		Status:   r.Status,
		Subject:  brief(cmp.Or(r.Goal, r.DagID)),
		Reason:   brief(r.Reason()),
		Comments: commentsOf(run),
		Usage:    r.Usage,
		IsTurn:   r.DagID == dagID || strings.HasPrefix(r.DagID, dagID+"-") && run.Contract.Extensions[contract.AskedByHand] == true,
	}
	if r.Tests != nil {
		f.Tests = receipt.Summarise(r.Tests)
	}
	for _, a := range run.History {
		n := a.Task.Node
		f.UsedModel = f.UsedModel || n.Traits.Model
		if n.Oversees() && a.Result != nil {
			f.Reviews = append(f.Reviews, fmt.Sprintf("%s gave %s: %s", n.ID, a.Result.Status, brief(a.Result.Summary)))
		}
	}
	for _, n := range run.Nodes {
		words = append(words, n.ID)
	}
	f.Words = strings.ToLower(
		strings.Join(slices.Concat(words, []string{fmt.Sprintf("%.2000s", r.Goal), f.Reason, f.Tests}, f.Reviews, f.Comments), " "),
	)
	return f
}

func commentsOf(run *engine.Run) (comments []string) {
	if run.Revision != nil {
		comments = append(comments, "revised with: "+brief(run.Revision.Comment))
	}
	for _, e := range run.Decisions {
		if e.Decision.Reason != "" {
			comments = append(comments, fmt.Sprintf("%s said at %s: %s", e.Decision.By, e.Node, brief(e.Decision.Reason)))
		}
	}
	for _, a := range run.History {
		if a.Decision != nil && a.Decision.Reason != "" {
			comments = append(comments, fmt.Sprintf("%s said of %s: %s", a.Decision.By, a.Task.Name(), brief(a.Decision.Reason)))
		}
	}
	return comments
}

func brief(text string) string { return fmt.Sprintf("%.300s", strings.Join(strings.Fields(text), " ")) }
