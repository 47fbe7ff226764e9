package local

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/tau-run/tau-run/pkg/executor"
)

const usagePoll = 100 * time.Millisecond

// meter adds up what a command appends to TAU_USAGE: a JSON object for each model call.
type meter struct {
	scratch  string
	total    executor.Usage
	read     int64
	unpriced bool
}

// poll takes the objects that are whole. What it cannot read is an error, or a budget would miss it.
func (m *meter) poll(last bool) error {
	text, err := executor.ReadWithin(m.scratch, usageName, maxAnswerBytes)
	if errors.Is(err, fs.ErrNotExist) || err == nil && int64(len(text)) <= m.read {
		return nil
	}
	objects := json.NewDecoder(bytes.NewReader(text[min(m.read, int64(len(text))):]))
	start := m.read
	for objects.UseNumber(); err == nil; {
		var fields map[string]any
		if err = objects.Decode(&fields); err == nil {
			m.read, err = start+objects.InputOffset(), m.add(fields)
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) && !last {
		return nil
	}
	return executor.Errorf("invalid_usage", "TAU_USAGE must hold JSON objects with the numbers input_tokens, output_tokens and cost_usd: %v", err)
}

func (m *meter) add(fields map[string]any) error {
	numbers := 0
	for _, key := range []string{"input_tokens", "prompt_tokens", "output_tokens", "completion_tokens", "cost_usd", "estimated_cost_usd"} {
		if _, isNumber := fields[key].(json.Number); isNumber {
			numbers++
		} else if fields[key] != nil {
			return errors.New(key + " is not a number")
		}
	}
	call := usageOf(fields)
	m.total.InputTokens += call.InputTokens
	m.total.OutputTokens += call.OutputTokens
	m.unpriced = m.unpriced || call.CostUSD == nil
	if call.CostUSD != nil {
		m.total.CostUSD = new(*call.CostUSD + *cmp.Or(m.total.CostUSD, new(0.0)))
	}
	if numbers == 0 || m.unpriced && m.total.CostUSD != nil {
		return errors.New("each needs one of them, and cost_usd must be in all or in none")
	}
	return nil
}

// metered runs a command while reporting its usage, and ends it if that cannot be read.
func metered(
	ctx context.Context,
	order executor.Order,
	reporter executor.Reporter,
	run func(context.Context) (executor.Result, error),
) (executor.Result, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	m := &meter{scratch: order.Paths.Scratch}
	unreadable := make(chan error)
	polling := time.AfterFunc(usagePoll, func() {
		var err error
		for ticks := time.Tick(usagePoll); err == nil && ctx.Err() == nil; {
			before := m.read
			err = m.poll(false)
			if m.read > before {
				reporter.Usage(m.total)
			}
			if err != nil {
				stop()
			}
			select {
			case <-ctx.Done():
			case <-ticks:
			}
		}
		unreadable <- err
	})
	result, err := run(ctx)
	var fault error
	stop()
	if !polling.Stop() {
		fault = <-unreadable
	}
	if fault == nil {
		fault = m.poll(err == nil)
	}
	if err = cmp.Or(fault, err); m.read > 0 && err != nil {
		reporter.Usage(m.total)
	} else if m.read > 0 {
		result.Usage = &m.total
	}
	return result, err
}

// usageOf reads the usual spellings of token counts and cost.
func usageOf(objects ...any) (usage executor.Usage) {
	for _, object := range objects {
		fields, _ := object.(map[string]any)
		usage.InputTokens = max(usage.InputTokens, int64(number(fields["input_tokens"])), int64(number(fields["prompt_tokens"])))
		usage.OutputTokens = max(usage.OutputTokens, int64(number(fields["output_tokens"])), int64(number(fields["completion_tokens"])))
		for _, key := range []string{"estimated_cost_usd", "cost_usd"} {
			if _, isNumber := fields[key].(json.Number); isNumber {
				usage.CostUSD = new(max(number(fields[key]), 0))
			}
		}
	}
	return usage
}
