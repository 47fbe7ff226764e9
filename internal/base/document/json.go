package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
)

var errReported = errors.New("already reported")

// jsonParser walks tokens, because Unmarshal ignores key case, lets the last
// duplicate win and forgets positions.
type jsonParser struct {
	*Document
	dec *json.Decoder
}

func parseJSON(d *Document) *Value {
	p := jsonParser{d, json.NewDecoder(bytes.NewReader(d.text))}
	p.dec.UseNumber()
	root, err := p.value(1)
	if err != nil {
		p.syntaxError(err)
		return nil
	}
	end := int(p.dec.InputOffset())
	if rest := bytes.TrimLeft(d.text[end:], " \t\r\n"); len(rest) > 0 {
		d.Error(d.posAt(len(d.text)-len(rest)), "trailing_text", "trailing text after the end of the JSON object",
			"Remove it: a file holds one object.")
	}
	return root
}

func (p jsonParser) syntaxError(err error) {
	if errors.Is(err, errReported) {
		return
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		p.Error(p.posAt(len(bytes.TrimRight(p.text, " \t\n"))), "syntax_error", "the JSON ends before its brackets are closed",
			"Check that the file was saved or copied whole.")
		return
	}
	at := p.pos()
	// Only a whole-text scan gives an offset from the start of the file.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(p.text, new(json.RawMessage))); ok {
		at = p.posAt(int(syntax.Offset) - 1)
		err = syntax
	}
	p.Error(at, "syntax_error", err.Error(),
		"JSON needs straight double quotes and commas between items, and allows no comments or trailing commas.")
}

// pos is where the next token starts.
func (p jsonParser) pos() Pos {
	rest := bytes.TrimLeft(p.text[p.dec.InputOffset():], " \t\r\n,:")
	return p.posAt(len(p.text) - len(rest))
}

func (p jsonParser) value(depth int) (*Value, error) {
	at := p.pos()
	token, err := p.dec.Token()
	switch t := token.(type) {
	case json.Delim:
		if depth > MaxDepth {
			p.tooDeep(at)
			return nil, errReported
		}
		if t == '[' {
			return p.list(at, depth)
		}
		return p.object(at, depth)
	case string:
		return &Value{Pos: at, Kind: String, Text: t}, nil
	case json.Number:
		return &Value{Pos: at, Kind: Number, Text: t.String()}, nil
	case bool:
		return &Value{Pos: at, Kind: Bool, Text: strconv.FormatBool(t)}, nil
	}
	return &Value{Pos: at, Kind: Null}, err
}

func (p jsonParser) list(at Pos, depth int) (*Value, error) {
	list := &Value{Pos: at, Kind: List}
	for p.dec.More() {
		item, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, item)
	}
	_, err := p.dec.Token()
	return list, err
}

func (p jsonParser) object(at Pos, depth int) (*Value, error) {
	o := p.newObject(at)
	for p.dec.More() {
		key, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		v, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		o.add(key.Pos, key.Text, v)
	}
	_, err := p.dec.Token()
	return o.Value, err
}

// UnmarshalJSON is json.Unmarshal, except that numbers keep their digits.
func UnmarshalJSON(data []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(target); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("there is more text after the JSON value")
	}
	return nil
}
