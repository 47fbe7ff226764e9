// Package parallel spreads a loop over goroutines.
package parallel

import (
	"errors"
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

// All calls the functions at once, and joins their errors. Syncs that wait together cost the disk little more than one does.
func All(functions ...func() error) error {
	failures := make([]error, len(functions))
	Each(len(functions), len(functions), func(i int) { failures[i] = functions[i]() })
	return errors.Join(failures...)
}
