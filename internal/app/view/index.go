package view

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"os"
	"sync"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// worthSaving is how many runs must have been read anew before the index is written. A small home never has one.
const worthSaving = 100

// index keeps the rows of sealed runs on disk, so that a list need not replay every journal. It is only a cache.
type index struct {
	path string
	old  map[string]*keptRow

	mu    sync.Mutex
	kept  map[string]*keptRow
	added int
}

// keptRow is a Row as gob can store it.
type keptRow struct {
	Stamp  store.Stamp
	Row    Row
	Listed Listed
	Words  string
	// IsFree tells a cost of zero from none.
	IsFree bool
}

func openIndex(runs store.Store) *index {
	x := &index{path: runs.Home.Path("cache", "rows-1.gob"), kept: map[string]*keptRow{}}
	f, err := os.Open(x.path)
	if err != nil {
		return x
	}
	defer f.Close()
	if gob.NewDecoder(bufio.NewReader(f)).Decode(&x.old) != nil {
		x.old = nil
	}
	return x
}

// row is readRow, unless the run is as it was when the index took it. It is safe for concurrent use.
func (x *index) row(entry store.Entry) *Row {
	stamp := entry.Stamp()
	kept := x.old[entry.Dir]
	isNew := kept == nil || kept.Stamp != stamp
	if isNew {
		row := readRow(entry)
		if stamp == (store.Stamp{}) || row == nil || row.listed.Signature == "" || row.plan != nil || row.lane != nil {
			return row
		}
		kept = &keptRow{Stamp: stamp, Row: *row, Listed: row.listed, Words: row.words, IsFree: row.Cost != nil && *row.Cost == 0}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.kept[entry.Dir] = kept
	if isNew {
		x.added++
	}
	return kept.restore(entry)
}

func (k *keptRow) restore(entry store.Entry) *Row {
	row := k.Row
	row.listed = k.Listed
	row.words = k.Words
	row.changed = entry.Changed
	if k.IsFree {
		row.Cost = new(0.0)
	}
	if row.Values == nil {
		row.Values = []string{}
	}
	return &row
}

// save is for an index that has been asked for every run.
func (x *index) save() {
	var data bytes.Buffer
	hasLostRuns := len(x.kept)-x.added < len(x.old)
	if (x.added >= worthSaving || hasLostRuns) && gob.NewEncoder(&data).Encode(x.kept) == nil {
		_ = durable.PutFile(x.path, data.Bytes()) // Without it, the next list only takes longer.
	}
}
