package engine

import (
	"fmt"
	"path"
	"slices"
	"strconv"
)

// Search is an attempt to look up what blocks a task that is stuck. It counts against no limit of the task's.
type Search struct {
	// After is the failed attempt that it follows, and Number counts the searches after that one.
	After  *Attempt
	Number int
	// Result is nil while it runs, and if it was interrupted.
	Result *Result
}

// Dir is the search's folder, from the run's.
func (s *Search) Dir() string { return path.Join(s.After.Dir(), "search-"+strconv.Itoa(s.Number)) }

func (r *Run) startSearch(e Event) error {
	t := r.Task(e)
	if t == nil || !t.AwaitsResearch() || t.Latest.Number != e.Attempt {
		return fmt.Errorf("a search starts for %s, which is not waiting for one", e.Node)
	}
	search := &Search{After: t.Latest, Number: 1}
	if last := r.lastSearch(e); last != nil {
		search.Number = last.Number + 1
	}
	r.Searches = append(r.Searches, search)
	return nil
}

func (r *Run) finishSearch(e Event) error {
	search := r.lastSearch(e)
	if search == nil || search.Result != nil || e.Result == nil {
		return fmt.Errorf("a search for %s ends, but none is running", e.Node)
	}
	search.Result = e.Result
	return nil
}

// lastSearch returns the latest search after the attempt that an event names, or nil.
func (r *Run) lastSearch(e Event) *Search {
	for _, search := range slices.Backward(r.Searches) {
		if search.After.Task == r.Task(e) && search.After.Number == e.Attempt {
			return search
		}
	}
	return nil
}
