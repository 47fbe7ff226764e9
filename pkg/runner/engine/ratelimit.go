package engine

import (
	"time"

	"github.com/tau-run/tau-run/pkg/contract"
)

// A rate limit spends no attempt until it has gone on this long.
const (
	maxRateLimitWaits = 200
	maxRateLimitWait  = 7 * 24 * time.Hour
)

// ProviderUnavailable is the code of a claim that asks for a wait because its provider is down or out of reach.
const ProviderUnavailable Code = "provider_unavailable"

// A fallback seat that could not work is passed over for firstSeatWait, which doubles with each such failure.
const firstSeatWait, mostSeatDoublings = 5 * time.Minute, 8

// waitsOut queues a task again, free of charge, for when one of its seats has no rate limit.
func (r *Run) waitsOut(a *Attempt) bool {
	t := a.Task
	result := a.Result
	wait := contract.Seconds(min(result.RetryAfterSeconds, maxRateLimitWait.Seconds()+1))
	if result.SeatFailed {
		wait = firstSeatWait << min(t.seatFailures, mostSeatDoublings)
		t.seatFailures++
	} else if wait <= 0 || result.Status == Pass || result.Refused {
		return false
	}
	if t.limitLifts == nil {
		t.limitLifts = map[string]time.Time{}
	}
	t.limitLifts[a.Fallback] = r.Now.Add(wait)
	_, until := t.soonestSeat(r.Now)
	t.rateLimits++
	t.rateLimited += until.Sub(r.Now)
	isPastDeadline := !r.Deadline.IsZero() && until.After(r.Deadline)
	isTooLong := t.rateLimits > maxRateLimitWaits || t.rateLimited > maxRateLimitWait
	switch {
	case (isPastDeadline || isTooLong) && result.Code == ProviderUnavailable:
		r.failTask(t, result.Refuse(result.Code, "its provider stayed unavailable for as long as the run could wait: "+result.Summary))
	case isPastDeadline:
		r.failTask(t, result.Refuse(r.deadlineAlert().Code, "the rate limit lasts past the deadline"))
	case isTooLong:
		r.failTask(t, result.Refuse("rate_limited", "the rate limit did not lift"))
	default:
		r.refund(t)
		r.enqueue(t, until)
	}
	return true
}

// soonestSeat returns the first seat that is free now or, if none is, the one that will be first. The node's own is "".
func (t *Task) soonestSeat(now time.Time) (seat string, free time.Time) {
	free = t.limitLifts[""]
	for _, other := range t.Node.Fallback {
		if lifts := t.limitLifts[other]; free.After(now) && lifts.Before(free) {
			seat = other
			free = lifts
		}
	}
	if free.Before(now) {
		free = now
	}
	return seat, free
}

// WaitsUntil is when a task that has met a rate limit starts again. It is zero if the task is not queued.
func (t *Task) WaitsUntil() time.Time {
	if t.state != queuedTask {
		return time.Time{}
	}
	return t.notBefore
}
