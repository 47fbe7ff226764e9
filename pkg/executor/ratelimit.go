package executor

import "time"

// ProviderUnavailable is the code of a claim that asks for a wait because its provider is down or out of reach.
const ProviderUnavailable = "provider_unavailable"

// RateLimit is a wait too long to sit out within an attempt.
type RateLimit struct{ Wait time.Duration }

func (r *RateLimit) Error() string { return "the server asks for a wait of " + r.Wait.String() }

// Result is the rate limit as a claim, which spends no attempt.
func (r *RateLimit) Result() Result {
	return Result{Status: Fail, Code: "rate_limited", Summary: r.Error(), RetryAfterSeconds: r.Wait.Seconds()}
}
