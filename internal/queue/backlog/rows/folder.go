package rows

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/contract"
)

// notATask matches what editors and file managers leave in a folder.
var notATask = lazy.Regexp(`(?i)^[.#~]|~$|\.(swp|tmp|bak)$|^(thumbs\.db|desktop\.ini)$`)

// fromFolder takes each file for a task, in the order in which a file manager lists them: 2 comes before 10.
func fromFolder(dir string) (all []Row, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	order := collate.New(language.Und, collate.Numeric)
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return order.CompareString(a.Name(), b.Name()) })
	size := 0
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); notATask.MatchString(name) || err == nil && !info.Mode().IsRegular() {
			continue
		}
		text, err := readText(path, nil)
		if err != nil {
			return nil, err
		}
		size += len(text)
		if size > document.MaxBytes {
			return nil, refuse("split it", "the files in %s have more than 16 MiB together", dir)
		}
		all = append(all, Row{Where: path, Cells: map[string]any{
			Task: contract.Typed(bytes.TrimSpace(text)),
			ID:   contract.Typed(strings.TrimSuffix(name, filepath.Ext(name))),
		}})
	}
	return all, nil
}
