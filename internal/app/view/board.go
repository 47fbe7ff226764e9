package view

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const (
	// Outside a stored batch, runs of one contract with variables count as one while each starts within this of the last.
	batchGap = 6 * time.Hour
	// A card that is not open shows this many rows.
	rowsOfACard = 6
)

// NotRun is the need of a row that its batch has given no run.
const NotRun Need = "not_run"

// urgency puts first what a person can act on.
var urgency = []Need{ToDecide, Failed, NotRun, ToReview, Running, Opinions, Passed, Landed, Dropped}

// Filter chooses among all the runs. The zero value chooses all.
type Filter struct {
	// Words must each be in a run's id, goal, variables, branch or reason.
	Words string
	Need  Need
	Repo  string
	// Open has the keys of the cards that show all their rows, and Cards is how many cards there may be.
	Open  []string
	Cards int

	opensAll bool
}

// Board is the morning's to-do list.
type Board struct {
	Cards     []*Card `json:"cards"`
	MoreCards int     `json:"more_cards"`
	// Counts and Repos are of all runs, whatever the filter. ToDo counts those that need a person.
	Counts map[Need]int `json:"counts"`
	ToDo   int          `json:"to_do"`
	Repos  []string     `json:"repos"`
	// Unread counts the older runs that are still being read.
	Unread int `json:"unread"`
}

// Card is a batch, or the other runs of one repository.
type Card struct {
	Key   string `json:"key"`
	Title string `json:"title"`
	Repo  string `json:"repo"`
	// Batch is the id of a stored one.
	Batch  string       `json:"batch"`
	Latest time.Time    `json:"latest"`
	Counts map[Need]int `json:"counts"`
	Cost   float64      `json:"cost_usd"`
	// Rows has the most urgent first, and More counts those that are left out.
	Rows []Row `json:"rows"`
	More int   `json:"more"`
	// Land is the command that lands a batch, and ToLand the runs that it would, in their order.
	Land   string   `json:"land,omitempty"`
	ToLand []string `json:"-"`

	needsAPerson bool
}

// Board lists the runs by batch and repository, within about patience.
func (r *Rows) Board(f Filter, patience time.Duration) (*Board, error) {
	rows, unread, err := r.List(patience)
	b := &Board{Cards: []*Card{}, Counts: map[Need]int{}, Unread: unread}
	repos := map[string]bool{}
	cards := cardsOf(withoutLanes(rows))
	for _, card := range cards {
		if card.Batch != "" && unread == 0 {
			r.addNotRun(card)
		}
		for _, row := range card.Rows {
			b.Counts[row.Need]++
			repos[row.Repo()] = true
			if row.Name != "" && row.listed.needsAPerson() {
				b.ToDo++
				card.needsAPerson = true
			}
		}
		if card.choose(f) {
			b.Cards = append(b.Cards, card)
		}
	}
	delete(repos, "")
	b.Repos = append([]string{}, slices.Sorted(maps.Keys(repos))...)
	slices.SortStableFunc(b.Cards, func(x, y *Card) int { return cmp.Compare(x.place(), y.place()) })
	b.MoreCards = max(len(b.Cards)-f.Cards, 0)
	b.Cards = b.Cards[:len(b.Cards)-b.MoreCards]
	return b, err
}

// Flat lists the rows of all cards, however long that takes, with the most urgent first.
func (r *Rows) Flat(f Filter) (rows []Row, err error) {
	f.opensAll = true
	f.Cards = math.MaxInt
	board, err := r.Board(f, math.MaxInt64)
	for _, card := range board.Cards {
		rows = append(rows, card.Rows...)
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return slices.Index(urgency, a.Need) - slices.Index(urgency, b.Need) })
	return rows, err
}

func (c *Card) place() int {
	if c.needsAPerson || c.Counts[Running] > 0 {
		return 0
	}
	return 1
}

// withoutLanes leaves one row of each panel. A seat's run stands for one that has no run of its own, as in format 1.
func withoutLanes(rows []Row) (kept []Row) {
	held := map[string]bool{}
	for _, row := range rows {
		for _, nonce := range row.nonces {
			held[nonce] = true
		}
	}
	for _, row := range rows {
		if row.lane != nil && held[row.nonce] {
			continue
		}
		if row.lane != nil {
			held[row.nonce] = true
			row.Panel = row.nonce
			row.listed.IsOpinion = true
			row.Need = Opinions
		}
		kept = append(kept, row)
	}
	return kept
}

// cardsOf takes rows, and gives cards, with the latest first.
func cardsOf(rows []Row) (cards []*Card) {
	byKey := map[string]*Card{}
	series := seriesOf(rows)
	for i, row := range rows {
		card := &Card{Key: "in " + row.Repo(), Repo: row.Repo(), Latest: row.Started}
		if place := row.listed.Row; place != nil {
			card.Batch = place.Batch
		}
		if batch := cmp.Or(card.Batch, series[i]); batch != "" {
			card.Key = batch + " " + card.Key
			card.Title = row.DagID
		}
		if byKey[card.Key] == nil {
			byKey[card.Key] = card
			cards = append(cards, card)
		}
		byKey[card.Key].Rows = append(byKey[card.Key].Rows, row)
	}
	return cards
}

// seriesOf names, by its first run, the series that each row is in. That name stays while the series grows.
func seriesOf(rows []Row) map[int]string {
	names := map[int]string{}
	last := map[digest.Sum]int{}
	for i, row := range slices.Backward(rows) {
		if row.listed.Row != nil || len(row.Values) == 0 {
			continue
		}
		contract := row.listed.ContractSHA256
		if before, found := last[contract]; found && row.Started.Sub(rows[before].Started) < batchGap {
			names[before] = cmp.Or(names[before], rows[before].Name)
			names[i] = names[before]
		}
		last[contract] = i
	}
	return names
}

// addNotRun adds the rows of a batch that were skipped or are still to come, so that its counts tell the whole.
func (r *Rows) addNotRun(card *Card) {
	batch, err := backlog.Open(r.Store.Home, card.Batch)
	// The rows of a batch on several repositories are on several cards.
	if err != nil || len(batch.Branches) > 1 {
		return
	}
	hasRun := map[int]bool{}
	for _, row := range card.Rows {
		hasRun[row.listed.Row.Number] = true
	}
	const mostExplained = 50
	explained := 0
	for number := 1; number <= batch.Count; number++ {
		if hasRun[number] {
			continue
		}
		row := Row{Label: fmt.Sprint("row ", number), Need: NotRun, Status: engine.Pending, Values: []string{}}
		row.listed.Receipt = &receipt.Receipt{Row: &engine.Row{Number: number}, Target: card.Rows[0].listed.Target}
		if explained++; explained <= mostExplained {
			outcome := batch.Outcome(number)
			if outcome.Err == nil {
				continue // Its run has only just started.
			}
			row.Label = outcome.Name
			row.Note = outcome.Err.Error()
		}
		row.words = strings.ToLower(row.Label + "\n" + row.Note)
		card.Rows = append(card.Rows, row)
	}
}

// choose counts the card's rows, keeps those that are to be shown, and reports whether there are any.
func (c *Card) choose(f Filter) bool {
	c.Counts = map[Need]int{}
	for _, row := range c.Rows {
		c.Counts[row.Need]++
		c.Cost += *cmp.Or(row.Cost, new(0.0))
	}
	if c.Batch != "" && c.Counts[ToReview] > 0 {
		c.Land = shellword.Join("tau-run", "land", "--batch", c.Batch)
		c.ToLand = toLand(c.Rows)
	}
	words := strings.Fields(strings.ToLower(f.Words))
	c.Rows = slices.DeleteFunc(c.Rows, func(row Row) bool {
		lacks := func(word string) bool { return !strings.Contains(row.words, word) }
		return f.Need != "" && row.Need != f.Need || f.Repo != "" && c.Repo != f.Repo || slices.ContainsFunc(words, lacks)
	})
	slices.SortStableFunc(c.Rows, func(a, b Row) int {
		order := slices.Index(urgency, a.Need) - slices.Index(urgency, b.Need)
		if order == 0 && c.Batch != "" {
			return a.listed.Row.Number - b.listed.Row.Number
		}
		return order
	})
	if !f.opensAll && !slices.Contains(f.Open, c.Key) {
		c.More = max(len(c.Rows)-rowsOfACard, 0)
		c.Rows = c.Rows[:len(c.Rows)-c.More]
	}
	return len(c.Rows) > 0
}

// toLand leaves out a branch that has moved, as land does unless it is named.
func toLand(rows []Row) (names []string) {
	var runs []Listed
	for _, row := range rows {
		if row.Need == ToReview && row.listed.Review.State == review.ToReview {
			runs = append(runs, row.listed)
		}
	}
	slices.SortStableFunc(runs, func(a, b Listed) int { return a.Row.Number - b.Row.Number })
	for _, run := range runs {
		names = append(names, run.RunID)
	}
	return names
}
