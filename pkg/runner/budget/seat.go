package budget

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/home"
)

const seatPoll = 25 * time.Millisecond

// TakeSeat waits for one of a seat's places, which all runs and processes share.
func TakeSeat(ctx context.Context, h home.Home, seat config.Seat, progress func(string)) (leave func(), err error) {
	if seat.MaxConcurrent == 0 {
		return func() {}, nil
	}
	dir, err := h.Make("seats")
	if err != nil {
		return nil, err
	}
	tell := sync.OnceFunc(func() { progress("waiting for the seat " + seat.Name) })
	for {
		for i := range seat.MaxConcurrent {
			place := flock.New(filepath.Join(dir, fmt.Sprintf("%s.%d", seat.Name, i)))
			if taken, err := place.TryLock(); taken || err != nil {
				return func() { _ = place.Close() }, err
			}
		}
		tell()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(seatPoll):
		}
	}
}
