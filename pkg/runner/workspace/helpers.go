package workspace

import (
	"errors"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// helpers share the walk of a tree among the cores. Each takes whole folders, as two in one folder would only wait for its lock.
type helpers chan struct{}

// newHelpers makes more than there are cores, because one that waits for its subfolders does not work.
func newHelpers() helpers { return make(helpers, 2*runtime.NumCPU()) }

// each calls do with the numbers below count, up to the first failure. Those that are folders may go to a helper.
func (h helpers) each(count int, isFolder func(i int) bool, do func(i int) error) (err error) {
	var started errgroup.Group
	for i := 0; i < count && err == nil; i++ {
		if !isFolder(i) || !h.take() {
			err = do(i)
			continue
		}
		started.Go(func() error {
			defer h.giveBack()
			return do(i)
		})
	}
	return errors.Join(err, started.Wait())
}

func (h helpers) take() bool {
	select {
	case h <- struct{}{}:
		return true
	default:
		return false
	}
}

func (h helpers) giveBack() { <-h }
