// Package parallel spreads a loop over goroutines.
package parallel

import (
	"sync"
	"sync/atomic"
)

// Each calls do with the numbers below count, in their order and jobs at a time.
func Each(count, jobs int, do func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(count, max(jobs, 1)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	workers.Wait()
}
