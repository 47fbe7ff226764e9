package rows

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/contract"
)

// declaredSeparator is the first line by which a file tells Excel its separator.
var declaredSeparator = lazy.Regexp(`^"?sep=([,;\t|])"?\n`)

// fromTable reads a header and the lines under it. The header decides among the separators.
func fromTable(path string, text []byte, separators string) ([]Row, error) {
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n")) // Excel's "CSV (Macintosh)" ends lines so.
	}
	if match := declaredSeparator.FindSubmatch(text); match != nil {
		separators = string(match[1])
		text = text[len(match[0])-1:]
	}
	separator, err := separatorOf(path, text, separators)
	if err != nil {
		return nil, err
	}
	all, err := readTable(path, newTableReader(text, separator, false))
	// A quote in the middle of a cell that was typed by hand can only be meant as text.
	if errors.Is(err, csv.ErrBareQuote) {
		all, err = readTable(path, newTableReader(text, separator, true))
	}
	if mistake, isSyntax := errors.AsType[*csv.ParseError](err); isSyntax {
		const next = `put the whole cell in quotes, and write each quote inside it as ""`
		return nil, refuse(next, "%s has a quote that is not closed, or text after one", lineOf(path, mistake.StartLine))
	}
	return all, err
}

func newTableReader(text []byte, separator rune, lazyQuotes bool) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = lazyQuotes
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

func separatorOf(path string, text []byte, separators string) (rune, error) {
	var splitting []rune
	for _, separator := range separators {
		if header, _ := newTableReader(bytes.TrimSpace(text), separator, false).Read(); len(header) > 1 {
			splitting = append(splitting, separator)
		}
	}
	if len(splitting) > 1 {
		return 0, refuse(
			"use one of them",
			"the header of %s has both %q and %q, so either could separate its columns",
			path,
			splitting[0],
			splitting[1],
		)
	}
	return append(splitting, rune(separators[0]))[0], nil
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func readTable(path string, reader *csv.Reader) (all []Row, err error) {
	var header []string
	for len(all) <= Most {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if isBlank(strings.Join(record, "")) {
			continue
		}
		if header == nil {
			header = record
			continue
		}
		line, _ := reader.FieldPos(0)
		// Read so leniently, a quote that is never closed would swallow the rows after it.
		if reader.LazyQuotes && strings.Contains(strings.Join(record, ""), "\n") {
			return nil, &csv.ParseError{StartLine: line, Err: csv.ErrQuote}
		}
		row, err := rowOf(lineOf(path, line), header, record)
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, nil
}

func rowOf(where string, header, record []string) (Row, error) {
	row := Row{Where: where, Cells: map[string]any{}}
	for i, cell := range record {
		if i >= len(header) || isBlank(header[i]) {
			if isBlank(cell) {
				continue
			}
			return row, refuse(
				"name the column, or put a cell that holds the separator in quotes",
				"%s has a cell under no heading: %.40q",
				where,
				cell,
			)
		}
		name := strings.TrimSpace(header[i])
		if _, isRepeated := row.Cells[name]; isRepeated {
			return row, refuse("rename one of them", "two columns are called %q, at %s", name, where)
		}
		row.Cells[name] = contract.Typed(strings.TrimSpace(cell))
	}
	return row, nil
}
