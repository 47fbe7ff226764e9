package chat

import (
	"errors"
	"time"

	"github.com/tau-run/tau-run/pkg/executor"
)

// outageWait is about what a local server takes to start again.
const outageWait = time.Minute

// outage is the failure of a server that is not there, or that its gateway cannot reach.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

// AsWait returns the claim that has the runner try again later, free of charge, if the error calls for that.
// Only a batch waits out an outage, in which all its rows would fail within seconds. Otherwise a person is told at once.
func AsWait(order executor.Order, err error) (claim executor.Result, waits bool) {
	if limit, isLimited := errors.AsType[*executor.RateLimit](err); isLimited {
		return limit.Result(), true
	}
	if _, isDown := errors.AsType[outage](err); !isDown || !order.InBatch {
		return claim, false
	}
	return executor.Result{
		Status:            executor.Fail,
		Code:              executor.ProviderUnavailable,
		Summary:           err.Error(),
		RetryAfterSeconds: outageWait.Seconds(),
	}, true
}
