package backlog

import (
	"fmt"
	"slices"
	"strings"
)

// link numbers the rows that are to run, and turns the names in their after into numbers.
func link(all []named) ([]Row, error) {
	// A row that is done has the number 0, as nothing waits for it.
	numbers := map[string]int{}
	var open []named
	for _, row := range all {
		if !row.isDone {
			row.Number = len(open) + 1
			open = append(open, row)
		}
		if _, isRepeated := numbers[row.ID]; isRepeated && row.ID != "" {
			return nil, refuse("give each row an id of its own", "%s repeats the id %.80q", row.where, row.ID)
		}
		numbers[row.ID] = row.Number
	}
	delete(numbers, "")
	linked := make([]Row, len(open))
	for i, row := range open {
		for _, id := range namesIn(row.after, numbers) {
			number, isKnown := numbers[id]
			if !isKnown {
				return nil, refuse("correct it, or give that row the id", "%s comes after %.80q, which is no row's id", row.where, id)
			}
			if number > 0 && !slices.Contains(row.After, number) {
				row.After = append(row.After, number)
			}
		}
		linked[i] = row.Row
	}
	return linked, refuseCycle(linked)
}

// namesIn reads a list, or text with commas, semicolons or spaces between ids. An id that holds one of those is taken whole.
func namesIn(after any, known map[string]int) (names []string) {
	if list, isList := after.([]any); isList {
		for _, item := range list {
			names = append(names, fmt.Sprint(item))
		}
		return names
	}
	if after == nil {
		return nil
	}
	isKnown := func(name string) bool {
		_, found := known[name]
		return found
	}
	text := fmt.Sprint(after)
	if isKnown(text) {
		return []string{text}
	}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(",;[]\n", r) }) {
		if name := strings.TrimSpace(part); isKnown(name) {
			names = append(names, name)
		} else {
			names = append(names, strings.Fields(name)...)
		}
	}
	return names
}

func refuseCycle(all []Row) error {
	order := newOrder(all)
	for row, found := order.next(); found; row, found = order.next() {
		order.finish(row)
	}
	isStuck := func(number int) bool { return order.waitsFor[number] > 0 }
	first := slices.IndexFunc(all, func(row Row) bool { return isStuck(row.Number) })
	if first < 0 {
		return nil
	}
	// Each row that is left waits for another one, so following them leads into a cycle.
	var names []string
	position := map[int]int{}
	row := all[first]
	for position[row.Number] == 0 {
		names = append(names, row.Name())
		position[row.Number] = len(names)
		row = all[row.After[slices.IndexFunc(row.After, isStuck)]-1]
	}
	cycle := append(names[position[row.Number]-1:], row.Name())
	return refuse("take one of them out of an after", "rows wait for each other: %.400s", strings.Join(cycle, " after "))
}

// order hands out the first row whose dependencies have finished.
type order struct {
	rows []Row
	// ready is sorted. It and the maps go by row number.
	ready      []int
	waitsFor   map[int]int
	dependents map[int][]int
}

func newOrder(all []Row) *order {
	o := &order{rows: all, waitsFor: map[int]int{}, dependents: map[int][]int{}}
	for _, row := range all {
		o.waitsFor[row.Number] = len(row.After)
		for _, number := range row.After {
			o.dependents[number] = append(o.dependents[number], row.Number)
		}
		if len(row.After) == 0 {
			o.ready = append(o.ready, row.Number)
		}
	}
	return o
}

func (o *order) next() (Row, bool) {
	if len(o.ready) == 0 {
		return Row{}, false
	}
	number := o.ready[0]
	o.ready = o.ready[1:]
	return o.rows[number-1], true
}

func (o *order) finish(row Row) {
	for _, number := range o.dependents[row.Number] {
		o.waitsFor[number]--
		if o.waitsFor[number] == 0 {
			at, _ := slices.BinarySearch(o.ready, number)
			o.ready = slices.Insert(o.ready, at, number)
		}
	}
}
