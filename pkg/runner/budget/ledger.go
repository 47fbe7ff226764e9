// Package budget prices what attempts report, adds up what all runs have spent on each UTC day, and shares out the places of seats.
package budget

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"
)

// Ledger is one reader and writer of the day files in Dir. Many processes may have one.
type Ledger struct {
	Dir string
	// File, if set, is the one file that counts on every day.
	File string

	day   string
	read  int64
	total float64
}

type entry struct {
	RunID string  `json:"run_id"`
	USD   float64 `json:"usd"`
}

func (l *Ledger) path(now time.Time) string {
	return filepath.Join(l.Dir, cmp.Or(l.File, now.UTC().Format(time.DateOnly)+".jsonl"))
}

// Add records spending durably.
func (l *Ledger) Add(now time.Time, runID string, usd float64) error {
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(l.path(now), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	line, _ := json.Marshal(entry{runID, usd})
	// The line end in front keeps another writer's torn entry from swallowing this one.
	_, err = f.Write([]byte("\n" + string(line) + "\n"))
	return errors.Join(err, f.Sync(), f.Close())
}

// Spent is the day's total. It reads only what was added since the last call.
func (l *Ledger) Spent(now time.Time) (float64, error) {
	if path := l.path(now); path != l.day {
		l.day = path
		l.read = 0
		l.total = 0
	}
	f, err := os.Open(l.day)
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer f.Close()
	added, err := io.ReadAll(io.NewSectionReader(f, l.read, math.MaxInt64-l.read))
	added = added[:bytes.LastIndexByte(added, '\n')+1]
	l.read += int64(len(added))
	for line := range bytes.Lines(added) {
		if e := (entry{}); json.Unmarshal(line, &e) == nil {
			l.total += e.USD
		}
	}
	return math.Round(l.total*1e9) / 1e9, err
}
