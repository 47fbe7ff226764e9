package watchdog

import (
	"context"
	"time"
)

// Announce sends the digest of a batch to each channel. It is no alert, and what cannot be delivered now is left to the sweeps.
func (w *Watchdog) Announce(ctx context.Context, batch string, submitted time.Time, digest string) error {
	s := &sweep{Watchdog: w, ctx: ctx, now: time.Now().UTC(), receipt: &Receipt{}}
	if len(s.channels()) == 0 {
		return nil
	}
	lock, err := w.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	// A sweep that delivered at the same time would send a message twice.
	if err := lock.Lock(); err != nil {
		return err
	}
	err = s.queue(&Alert{
		Schema:    "tau.watchdog_alert.v1",
		ID:        "batch_ended-" + batch,
		Code:      "batch_ended",
		Subject:   batch,
		Expected:  "every row passes",
		Seen:      digest,
		Next:      "tau-run status --batch " + batch,
		FirstSeen: submitted.UTC(),
		LastSeen:  s.now,
	})
	if err != nil {
		return err
	}
	return s.deliver()
}
