package opinion

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/problem"
)

const (
	recordsName    = ".colleague"
	lastName       = "last_work"
	feedbackSuffix = ".feedback.json"
)

var notInSlug = lazy.Regexp(`[^a-z0-9]+`)

// Records is a repository's .colleague folder.
type Records string

// RecordsOf refuses a .colleague that is a link, which a cloned repository could aim anywhere.
func RecordsOf(top string) (Records, error) {
	dir := filepath.Join(top, recordsName)
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		return "", problem.New(problem.Invalid, "file_exists", "move it away", "%s is not a folder", dir)
	}
	return Records(dir), nil
}

func (r Records) path(name string) string { return filepath.Join(string(r), name) }

// prepare makes a folder that ignores itself, so that none of the user's files has to.
func (r Records) prepare() error {
	if err := os.MkdirAll(string(r), 0o755); err != nil {
		return err
	}
	if info, err := os.Lstat(r.path(".gitignore")); err == nil && info.Size() > 0 {
		return nil
	}
	return durable.WriteFile(r.path(".gitignore"), []byte("/*\n!/commands/\n"))
}

// Keep records a work item. One that nobody asked for by hand does not become "last", so it takes no grade meant for another.
func (r Records) Keep(a Answer, asLast bool) error {
	slug := strings.Trim(fmt.Sprintf("%.40s", notInSlug.ReplaceAllString(strings.ToLower(a.Request), "-")), "-")
	if slug == "" || slug == "feedback" {
		slug = "work"
	}
	a.Diff = ""
	if err := r.prepare(); err != nil {
		return err
	}
	if err := durable.WriteJSON(r.path(a.ID+"."+slug+".json"), a); err != nil || !asLast {
		return err
	}
	return durable.WriteFile(r.path(lastName), []byte(a.ID+"\n"))
}

// Feedback is a grade for a work item.
type Feedback struct {
	ID     string    `json:"task_id"`
	Rating int       `json:"rating"`
	Notes  string    `json:"notes"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
}

// Item is a work item with its grade, if it has one.
type Item struct {
	Answer
	Feedback *Feedback `json:"feedback"`
}

func readJSON(path string, target any) bool {
	text, err := document.ReadFile(path)
	return err == nil && document.UnmarshalJSON(text, target) == nil
}

// Items reads all work items.
func (r Records) Items() (items []Item) {
	entries, _ := os.ReadDir(string(r))
	for _, entry := range entries {
		var item Item
		name := entry.Name()
		if strings.HasSuffix(name, feedbackSuffix) || !readJSON(r.path(name), &item.Answer) || item.ID == "" ||
			!strings.HasPrefix(name, item.ID+".") {
			continue
		}
		readJSON(r.path(item.ID+feedbackSuffix), &item.Feedback)
		items = append(items, item)
	}
	return items
}

// Find returns the item with an id or a unique start of one, or the last.
func (r Records) Find(id string) (Item, error) {
	if id == "last" {
		text, _ := document.ReadFile(r.path(lastName))
		id = cmp.Or(strings.TrimSpace(string(text)), id)
	}
	found := slices.DeleteFunc(r.Items(), func(item Item) bool { return !strings.HasPrefix(item.ID, id) })
	if len(found) != 1 {
		return Item{}, problem.New(problem.Invalid, "work_not_found", "tau-run colleague feedback", "%d work items in %s match %q", len(found), r, id)
	}
	return found[0], nil
}

// Grade records feedback, in place of any earlier.
func (r Records) Grade(f Feedback) error { return durable.WriteJSON(r.path(f.ID+feedbackSuffix), f) }

// Return is what one model has cost, against how good it was.
type Return struct {
	Model   string  `json:"model"`
	Items   int     `json:"items"`
	Rated   int     `json:"rated"`
	Tokens  int64   `json:"tokens"`
	Seconds float64 `json:"seconds"`
	// MeanRating is nil without ratings, and CostUSD if any cost is unknown.
	MeanRating *float64 `json:"mean_rating"`
	CostUSD    *float64 `json:"cost_usd"`
}

// Returns sums up the items by model.
func Returns(items []Item) []*Return {
	returns := []*Return{}
	byModel := map[string]*Return{}
	points := map[string]int{}
	for _, item := range items {
		model := item.Stats.Model
		if model == "" {
			continue // It never reached one.
		}
		if byModel[model] == nil {
			byModel[model] = &Return{Model: model, CostUSD: new(0.0)}
			returns = append(returns, byModel[model])
		}
		r := byModel[model]
		tokens := item.Usage.InputTokens + item.Usage.OutputTokens
		r.Items = r.Items + 1
		r.Tokens = r.Tokens + tokens
		r.Seconds = r.Seconds + item.Stats.Seconds
		if item.Usage.CostUSD == nil && tokens > 0 {
			r.CostUSD = nil
		} else if r.CostUSD != nil {
			*r.CostUSD += item.Usage.Cost()
		}
		if item.Feedback != nil {
			r.Rated = r.Rated + 1
			points[model] = points[model] + item.Feedback.Rating
			r.MeanRating = new(float64(points[model]) / float64(r.Rated))
		}
	}
	slices.SortFunc(returns, func(a, b *Return) int { return cmp.Compare(a.Model, b.Model) })
	return returns
}
