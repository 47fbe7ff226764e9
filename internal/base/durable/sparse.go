package durable

import (
	"bytes"
	"io"
	"os"
)

// holeBytes is the least run of zeros that is worth a hole.
const holeBytes = 4096

// SparseWriter writes a new file, and leaves a hole for each long run of zeros.
type SparseWriter struct {
	File *os.File

	size       int64
	endsInHole bool
}

func (w *SparseWriter) Write(p []byte) (n int, err error) {
	w.size += int64(len(p))
	if len(p) == 0 {
		return 0, nil
	}
	w.endsInHole = len(p) >= holeBytes && bytes.Count(p, []byte{0}) == len(p)
	if !w.endsInHole {
		return w.File.Write(p)
	}
	_, err = w.File.Seek(int64(len(p)), io.SeekCurrent)
	return len(p), err
}

// Finish gives the file its whole size.
func (w *SparseWriter) Finish() error {
	if !w.endsInHole {
		return nil
	}
	return w.File.Truncate(w.size)
}
