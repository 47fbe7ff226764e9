package contract

import (
	"fmt"
	"maps"
	"slices"
)

// OnSeat returns the node as one of its fallback seats does it, or the node itself for "".
func (n *Node) OnSeat(seat string) *Node {
	if seat == "" {
		return n
	}
	moved := *n
	moved.Seat = seat
	moved.Config = map[string]any{}
	for key, value := range n.Config {
		if !slices.Contains(n.Traits.SeatKeys, key) {
			moved.Config[key] = value
		}
	}
	return &moved
}

// checkFallback finds now what would otherwise be found in the night, when the seat is needed.
func (l *loader) checkFallback(n *Node) {
	if l.Catalog == nil {
		return
	}
	at := n.At("fallback")
	seats := l.Catalog.Seats()
	for _, seat := range n.Fallback {
		switch executor, known := seats[seat]; {
		case !known:
			l.unknown(at, "seat", seat, slices.Sorted(maps.Keys(seats)), fmt.Sprintf("Add seat %q { ... } to the settings.", seat))
		case executor != n.Executor:
			l.Error(at, "invalid_value", fmt.Sprintf("seat %q uses the executor %s", seat, executor), "Name a seat of "+n.Executor+".")
		default:
			l.describe(n.OnSeat(seat))
		}
	}
}
