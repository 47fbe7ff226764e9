package architecture

import (
	"cmp"
	"slices"
)

const gapX, gapY, margin, headroom = 36.0, 64.0, 32.0, 76.0

// box is a component, or a point where a connection passes a row. x and y are its middle.
type box struct {
	component           *component
	x, y, width, height float64
	row                 int
	neighbours          []*box
}

// ranks puts each component below those that lead to it. A connection that closes a loop does not count.
func (a architecture) ranks() []int {
	ranks := make([]int, len(a.Components))
	seen := map[int]bool{}
	out := map[int][]int{}
	for _, c := range a.Connections {
		out[c.from] = append(out[c.from], c.to)
	}
	var finished []int
	var visit func(int)
	visit = func(i int) {
		if !seen[i] {
			seen[i] = true
			for _, next := range out[i] {
				visit(next)
			}
			finished = append(finished, i)
		}
	}
	for i := range a.Components {
		visit(i)
	}
	placed := map[int]bool{}
	for _, i := range slices.Backward(finished) {
		placed[i] = true
		if a.Components[i].Has("row") {
			ranks[i] = a.Components[i].Row
		}
		for _, next := range out[i] {
			if !placed[next] {
				ranks[next] = max(ranks[next], ranks[i]+1)
			}
		}
	}
	// Rows that nothing is in are left out.
	used := slices.Compact(slices.Sorted(slices.Values(ranks)))
	for i := range ranks {
		ranks[i] = slices.Index(used, ranks[i])
	}
	return ranks
}

// layout returns the components' boxes, and for each connection the boxes along it.
func (a architecture) layout() (boxes []*box, routes [][]*box, width, height float64) {
	ranks := a.ranks()
	rows := make([][]*box, slices.Max(ranks)+1)
	add := func(b *box) *box {
		rows[b.row] = append(rows[b.row], b)
		return b
	}
	for i := range a.Components {
		w, h := a.Components[i].size()
		boxes = append(boxes, add(&box{component: &a.Components[i], row: ranks[i], width: w, height: h}))
	}
	for _, c := range a.Connections {
		route := []*box{boxes[c.from]}
		step := cmp.Compare(ranks[c.to], ranks[c.from])
		for row := ranks[c.from] + step; row != ranks[c.to]; row += step {
			route = append(route, add(&box{row: row}))
		}
		route = append(route, boxes[c.to])
		for i := 1; i < len(route) && step != 0; i++ {
			route[i].neighbours, route[i-1].neighbours = append(route[i].neighbours, route[i-1]), append(route[i-1].neighbours, route[i])
		}
		routes = append(routes, route)
	}
	// Sweeping down and up, each box moves towards its neighbours in the row just left, which undoes most crossings.
	for range 4 {
		for _, row := range rows {
			arrange(row, -1)
		}
		for _, row := range slices.Backward(rows) {
			arrange(row, 1)
		}
	}
	for _, row := range rows {
		arrange(row, -1)
	}
	width, height = frame(rows)
	return boxes, routes, width, height
}

// arrange orders a row, and sets its boxes as near to where they want to be as they can without overlapping.
func arrange(row []*box, towards int) {
	for _, b := range row {
		sum := 0.0
		count := 0.0
		for _, other := range b.neighbours {
			if other.row == b.row+towards {
				sum = sum + other.x
				count = count + 1
			}
		}
		if count > 0 {
			b.x = sum / count
		}
	}
	slices.SortStableFunc(row, func(a, b *box) int { return cmp.Compare(a.x, b.x) })
	isFixed := func(b *box) bool { return b.component != nil && b.component.Has("col") }
	fixed := slices.DeleteFunc(slices.Clone(row), func(b *box) bool { return !isFixed(b) })
	slices.SortStableFunc(fixed, func(a, b *box) int { return a.component.Col - b.component.Col })
	pushed := 0.0
	for i := range row {
		if isFixed(row[i]) {
			row[i] = fixed[0]
			fixed = fixed[1:]
		}
		if b := row[i]; i > 0 {
			clear := max(b.x, row[i-1].x+row[i-1].width/2+gapX+b.width/2)
			pushed = pushed + clear - b.x
			b.x = clear
		}
	}
	for _, b := range row {
		b.x -= pushed / float64(len(row))
	}
}

// frame stacks the rows, moves them inside the margins, and returns the picture's size.
func frame(rows [][]*box) (width, height float64) {
	left := rows[0][0].x
	for _, row := range rows {
		left = min(left, row[0].x-row[0].width/2)
	}
	height = headroom
	for _, row := range rows {
		tallest := slices.MaxFunc(row, func(a, b *box) int { return cmp.Compare(a.height, b.height) }).height
		for _, b := range row {
			b.x = b.x - left + 2*margin
			b.y = height + tallest/2
			if b.component == nil {
				b.height = tallest
			}
			width = max(width, b.x+b.width/2+2*margin)
		}
		height += tallest + gapY
	}
	return width, height
}
