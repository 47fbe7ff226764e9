package main

import (
	"bytes"
	"fmt"
	"io"

	"github.com/tau-run/tau-run/pkg/executor"
)

const windowBytes = 32 << 10

// pulse is a heartbeat's details. Temporal keeps only the latest, so each has the whole state. The worker has masked it.
type pulse struct {
	Confined       bool
	Stdout, Stderr window
	Progress       string
	Usage          *executor.Usage
	Checkpoint     []byte
}

// window is the end of a log.
type window struct {
	Total int
	Last  []byte
}

func (w *window) add(text []byte) {
	w.Total += len(text)
	w.Last = append(w.Last, text...)
	w.Last = w.Last[max(len(w.Last)-windowBytes, 0):]
}

// show writes what has come since an earlier window.
func (w window) show(since window, to io.Writer) {
	fresh := w.Total - since.Total
	if fresh > len(w.Last) {
		_, _ = fmt.Fprintf(to, "\n[%d bytes come with the result]\n", fresh-len(w.Last))
	}
	_, _ = to.Write(w.Last[len(w.Last)-min(max(fresh, 0), len(w.Last)):])
}

// relay tells the runner what is new since an earlier pulse.
func (p pulse) relay(since pulse, r executor.Reporter, save func([]byte)) {
	p.Stdout.show(since.Stdout, r.Stdout())
	p.Stderr.show(since.Stderr, r.Stderr())
	if p.Progress != since.Progress {
		r.Progress(p.Progress)
	}
	if p.Usage != nil && (since.Usage == nil || tally(*p.Usage) != tally(*since.Usage)) {
		r.Usage(*p.Usage)
	}
	if !bytes.Equal(p.Checkpoint, since.Checkpoint) {
		save(p.Checkpoint)
	}
}

func tally(u executor.Usage) (sums [3]float64) {
	sums[0] = float64(u.InputTokens)
	sums[1] = float64(u.OutputTokens)
	if u.CostUSD != nil {
		sums[2] = *u.CostUSD
	}
	return sums
}
