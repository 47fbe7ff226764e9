package local

import (
	"bytes"
	"cmp"
	"time"

	"github.com/tau-run/tau-run/internal/document"
	"github.com/tau-run/tau-run/pkg/executor"
)

const usagePoll = 100 * time.Millisecond

// followUsage reports what a command appends to TAU_USAGE, a JSON object for each model call, until it is stopped.
func followUsage(order executor.Order, reporter executor.Reporter) (stop func() executor.Usage) {
	var total executor.Usage
	read := 0
	poll := func(last bool) {
		text, _ := executor.ReadWithin(order.Paths.Scratch, usageName, maxAnswerBytes)
		if !last {
			text = text[:bytes.LastIndexByte(text, '\n')+1]
		}
		if len(text) <= read {
			return
		}
		for line := range bytes.Lines(text[read:]) {
			var fields map[string]any
			_ = document.UnmarshalJSON(line, &fields)
			call := usageOf(fields)
			total.InputTokens += call.InputTokens
			total.OutputTokens += call.OutputTokens
			if call.CostUSD != nil {
				total.CostUSD = new(*call.CostUSD + *cmp.Or(total.CostUSD, new(0.0)))
			}
		}
		if read = len(text); !last {
			reporter.Usage(total)
		}
	}
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(usagePoll); ; {
			select {
			case <-ticks:
				poll(false)
			case <-stopping:
				poll(true)
				return
			}
		}
	}()
	return func() executor.Usage {
		close(stopping)
		<-stopped
		return total
	}
}

// usageOf reads the usual spellings of token counts and cost.
func usageOf(objects ...any) (usage executor.Usage) {
	for _, object := range objects {
		fields, _ := object.(map[string]any)
		usage.InputTokens = max(usage.InputTokens, int64(number(fields["input_tokens"])), int64(number(fields["prompt_tokens"])))
		usage.OutputTokens = max(usage.OutputTokens, int64(number(fields["output_tokens"])), int64(number(fields["completion_tokens"])))
		for _, key := range []string{"estimated_cost_usd", "cost_usd"} {
			if fields[key] != nil {
				usage.CostUSD = new(max(number(fields[key]), 0))
			}
		}
	}
	return usage
}
