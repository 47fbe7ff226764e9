package panel

import (
	"context"
	"sync/atomic"
)

// barrier opens once all have arrived.
type barrier struct {
	awaited atomic.Int64
	open    chan struct{}
}

func newBarrier(awaited int) *barrier {
	b := &barrier{open: make(chan struct{})}
	b.awaited.Store(int64(awaited))
	return b
}

func (b *barrier) arrive() {
	if b.awaited.Add(-1) == 0 {
		close(b.open)
	}
}

func (b *barrier) wait(ctx context.Context) {
	select {
	case <-b.open:
	case <-ctx.Done():
	}
}
