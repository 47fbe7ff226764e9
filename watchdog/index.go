package watchdog

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
)

const indexName = "index-1.gob"

// mostWatched bounds the files of one run that every sweep looks at. The rotation gets to the rest.
const mostWatched = 64

// verified is what is remembered of a finished run, so that a sweep need not read it again.
type verified struct {
	Files       []string
	Fingerprint uint64
	Started     time.Time
	Passed      bool
	// Job is the same for runs of the same contract with the same variables.
	Job     string
	Plugins map[string]digest.Sum
	// Alerts holds for as long as the files stay as they are.
	Alerts []Alert
}

// index is only a cache: without it, a sweep verifies everything.
type index map[string]*verified

func (w *Watchdog) readIndex() index {
	known := index{}
	text, _ := os.ReadFile(w.path(indexName))
	if gob.NewDecoder(bytes.NewReader(text)).Decode(&known) != nil {
		return index{}
	}
	return known
}

func (w *Watchdog) writeIndex(known index) error {
	var text bytes.Buffer
	if err := gob.NewEncoder(&text).Encode(known); err != nil {
		return err
	}
	return durable.WriteFile(w.path(indexName), text.Bytes())
}

// fingerprint changes when a file does, even if its size and time are put back.
func fingerprint(dir string, files []string) uint64 {
	hash := fnv.New64a()
	for _, name := range files {
		var stat unix.Stat_t
		_ = unix.Lstat(filepath.Join(dir, name), &stat) // A missing file gives zeros.
		fmt.Fprint(hash, stat.Ino, stat.Size, stat.Ctim.Nano(), ";")
	}
	return hash.Sum64()
}
