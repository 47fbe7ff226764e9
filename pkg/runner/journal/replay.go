package journal

import (
	"errors"
	"path/filepath"

	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// ErrEmpty is a journal whose first event never became durable.
var ErrEmpty = errors.New("the journal has no event")

// Replay folds the journal of the run in dir through the engine. passing, if not nil, sees each head.
func Replay(dir string, passing func(Head)) (run *engine.Run, head Head, err error) {
	head, err = Read(filepath.Join(dir, Name), func(e engine.Event, head Head) (err error) {
		if passing != nil {
			passing(head)
		}
		run, err = Fold(run, e)
		return err
	})
	if err == nil && run == nil {
		err = ErrEmpty
	}
	return run, head, err
}

// Fold applies an event to a run, which is nil before the first.
func Fold(run *engine.Run, e engine.Event) (*engine.Run, error) {
	if run == nil {
		return engine.New(e)
	}
	_, err := run.Apply(e)
	return run, err
}
