package rows

import (
	"bytes"
	"encoding/json"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
)

// fromJSON reads one list of objects, or objects that follow each other as in JSON Lines.
func fromJSON(path string, text []byte) (all []Row, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	position := lines{text: text}
	isList := bytes.HasPrefix(bytes.TrimSpace(text), []byte("["))
	if isList {
		_, _ = decoder.Token() // It is the bracket.
	}
	// nextLine is that of whatever the decoder reads next.
	nextLine := func() int {
		return position.at(len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], ", \t\n")))
	}
	for decoder.More() && len(all) <= Most {
		line := nextLine()
		var object json.RawMessage
		if err := decoder.Decode(&object); err != nil {
			return nil, notJSON(path, line, err.Error())
		}
		d := document.Parse("row.json", object)
		if d.Root == nil {
			return nil, notJSON(path, line, d.Diagnostics[0].Message)
		}
		cells := d.Plain(d.Root).(map[string]any)
		if d.Diagnostics.HasErrors() {
			return nil, notJSON(path, line, d.Diagnostics[0].Message)
		}
		all = append(all, Row{Where: lineOf(path, line), Cells: cells})
	}
	rest := string(bytes.TrimSpace(text[decoder.InputOffset():]))
	if len(all) <= Most && (isList && rest != "]" || !isList && rest != "") {
		return nil, notJSON(path, nextLine(), "the brackets do not match, or text follows the list")
	}
	return all, nil
}

func notJSON(path string, line int, message string) error {
	return contract.Diagnostics{{
		File:       path,
		Line:       line,
		Code:       "syntax_error",
		Severity:   document.SeverityError,
		Message:    message,
		Suggestion: `Give one JSON object for each row, such as {"issue": 47}. A backlog in another form must be named .md, .csv or .tsv.`,
	}}
}
