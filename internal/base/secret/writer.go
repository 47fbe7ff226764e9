package secret

import (
	"bytes"
	"io"
	"slices"
)

// Writer masks a stream, across the edges of its writes. Close writes what was held back.
func (m Masker) Writer(to io.Writer) io.WriteCloser { return &writer{Masker: m, to: to} }

type writer struct {
	Masker
	to   io.Writer
	held []byte
}

func (w *writer) Write(p []byte) (int, error) {
	data := append(w.held, p...)
	cut := w.safeCut(data)
	_, err := w.to.Write(w.Bytes(data[:cut]))
	w.held = slices.Clone(data[cut:])
	return len(p), err
}

// safeCut is the last place in data that is inside no secret, whole or begun.
func (w *writer) safeCut(data []byte) int {
	cut := len(data)
	for moved := true; moved; {
		moved = false
		for _, value := range w.values {
			for start := max(cut-len(value)+1, 0); start < cut; start++ {
				if bytes.HasPrefix(value, data[start:min(start+len(value), len(data))]) {
					cut = start
					moved = true
				}
			}
		}
	}
	return cut
}

func (w *writer) Close() error {
	_, err := w.to.Write(w.Bytes(w.held))
	w.held = nil
	return err
}
