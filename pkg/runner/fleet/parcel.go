package fleet

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// A parcel is a zip file with a note and other files. Runner and worker must agree on its format.
const (
	parcelFormat = 1
	noteName     = "note.json"
)

// assignment is the note that goes to a worker. Its env() references are unbound, and it has no check.
type assignment struct {
	Format   int                `json:"format"`
	Contract *contract.Contract `json:"contract"`
	Order    executor.Order     `json:"order"`
	// Prefix is the target's place in its repository.
	Prefix string `json:"prefix,omitempty"`
}

// reply is the note that comes back. Its evidence's paths start at the parcel.
type reply struct {
	Claim    executor.Result `json:"claim"`
	Refusal  *guard.Refusal  `json:"refusal,omitempty"`
	Plugin   *engine.Plugin  `json:"plugin,omitempty"`
	Confined bool            `json:"confined,omitempty"`
}

// pack writes a parcel. files maps names in it to paths, and those that do not exist are left out.
func pack(path string, note any, files map[string]string) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(out)
	w, err := archive.Create(noteName)
	if err == nil {
		err = json.NewEncoder(w).Encode(note)
	}
	for name, source := range files {
		if err == nil {
			err = packFile(archive, name, source)
		}
	}
	return errors.Join(err, archive.Close(), out.Close())
}

func packFile(archive *zip.Writer, name, source string) error {
	f, err := os.Open(source)
	if err != nil {
		return unlessAbsent(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	header := &zip.FileHeader{Name: name}
	header.SetMode(info.Mode())
	w, err := archive.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(w, f)
	}
	return err
}

func readNote(parcel fs.FS) ([]byte, error) {
	f, err := parcel.Open(noteName)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, 8*attempt.MostClaimBytes))
}

func readReply(parcel fs.FS) (r reply, err error) {
	text, err := readNote(parcel)
	if err == nil {
		err = document.UnmarshalJSON(text, &r)
	}
	return r, err
}

// unpack copies one of a parcel's folders, if it has it.
func unpack(parcel fs.FS, folder, to string) error {
	sub, err := fs.Sub(parcel, folder)
	if err == nil {
		err = os.CopyFS(to, sub)
	}
	return unlessAbsent(err)
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
