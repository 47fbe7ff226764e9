package contract

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
)

const maxBackoff = time.Minute

// Backoff is the wait before the attempt that follows the given number of failures.
func (l Limits) Backoff(failures int) time.Duration {
	first := l.RetryBackoffSeconds
	return Seconds(min(first*math.Pow(2, float64(min(failures-1, 30))), max(first, maxBackoff.Seconds())))
}

// Bounds is the most that one run can take, apart from waiting for a person, a seat or a rate limit.
type Bounds struct {
	Attempts int     `json:"max_attempts"`
	Seconds  float64 `json:"max_seconds"`
	// CostUSD and Tokens are nil when nothing caps them.
	CostUSD *float64 `json:"max_cost_usd"`
	Tokens  *int64   `json:"max_tokens"`
}

// Bounds works out the worst case for a run that starts at now.
func (c *Contract) Bounds(now time.Time) Bounds {
	var b Bounds
	var work, serial, longest, chain float64
	g := c.Graph()
	path := make([]float64, len(g.Vertices))
	for _, v := range g.Sorted {
		each := c.attemptSeconds(v.Node)
		attempts := v.MaxAttempts
		if !v.Works() {
			each = 0
			attempts = 0
		}
		if attempts > 1 {
			each += c.Limits.Backoff(attempts - 1).Seconds()
		}
		all := attempts * c.mostItems(v.Node)
		b.Attempts += all
		if v.Mutates || v.Traits.MaxConcurrent > 0 {
			serial += each * float64(all)
		}
		work = work + each*float64(all)
		longest = max(longest, each)
		for _, link := range v.In {
			path[v.Index] = max(path[v.Index], path[link.From.Index])
		}
		path[v.Index] += each * float64(attempts)
		chain = max(chain, path[v.Index])
	}
	// Graham's bound for a scheduler that never idles while it could start something.
	b.Seconds = min(work, serial+chain+(work-chain)/float64(cmp.Or(c.Limits.LocalConcurrency, c.Limits.MaxConcurrency)))
	if slices.ContainsFunc(g.Links, func(link *Link) bool { return link.Back }) {
		b.Seconds = work
	}
	if total := c.Limits.MaxTotalAttempts; total > 0 {
		b.Attempts = min(b.Attempts, total)
		b.Seconds = min(b.Seconds, longest*float64(total))
	}
	if deadline := c.Limits.Deadline.From(now); !deadline.IsZero() {
		b.Seconds = min(b.Seconds, max(deadline.Sub(now).Seconds(), 0))
	}
	b.Seconds += c.finalCheckSeconds()
	if c.Limits.MaxCostUSD > 0 {
		b.CostUSD = &c.Limits.MaxCostUSD
	}
	if c.Limits.MaxTokens > 0 {
		b.Tokens = &c.Limits.MaxTokens
	}
	return b
}

func (c *Contract) setupSeconds(n *Node) float64 {
	if c.Target.Setup == "" {
		return 0
	}
	return n.TimeoutSeconds
}

func (c *Contract) attemptSeconds(n *Node) float64 {
	seconds := n.TimeoutSeconds + c.setupSeconds(n)
	for _, check := range n.Checks {
		seconds += c.checkSeconds(n, check)
	}
	return seconds
}

// checkSeconds is the time after which grading stops: that of each tree's run, and of its set-up.
func (c *Contract) checkSeconds(n *Node, check *Check) float64 {
	once := check.TimeoutSeconds + c.setupSeconds(n)
	if !n.Mutates || c.Target.Path == "" {
		return once
	}
	return once * MostCheckRuns
}

// finalCheckSeconds allows for each check on the final tip, and again with its pinned files put back.
func (c *Contract) finalCheckSeconds() (seconds float64) {
	mutating := 0
	for _, n := range c.Nodes {
		if !n.Mutates || c.Target.Path == "" {
			continue
		}
		mutating += c.mostItems(n)
		for _, check := range n.Checks {
			seconds += c.checkSeconds(n, check) * float64(1+min(len(check.Pinned), 1))
		}
	}
	if mutating < 2 {
		return 0
	}
	return seconds
}

func (c *Contract) mostItems(n *Node) int {
	if n.ForEach == nil {
		return 1
	}
	if !slices.ContainsFunc(n.ForEach.references(), func(r hcl.Traversal) bool { return r.RootName() == "node" }) {
		if items, err := c.newScope("node", nil).Items(n); err == nil {
			return len(items)
		}
	}
	return n.MaxItems
}

// Plus is the worst case of two runs, one after the other.
func (b Bounds) Plus(other Bounds) Bounds {
	sum := Bounds{Attempts: b.Attempts + other.Attempts, Seconds: b.Seconds + other.Seconds}
	if b.CostUSD != nil && other.CostUSD != nil {
		sum.CostUSD = new(*b.CostUSD + *other.CostUSD)
	}
	if b.Tokens != nil && other.Tokens != nil {
		sum.Tokens = new(*b.Tokens + *other.Tokens)
	}
	return sum
}
