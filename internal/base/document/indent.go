package document

import (
	"bytes"
	"encoding/json"
	"iter"
)

// mostIndented is the depth to which JSON is laid out. Deeper values stay on one line, as indenting them could make a text a hundred times as long.
const mostIndented = 10

// Encode returns a value as JSON for people to read, with a line end.
func Encode(value any) ([]byte, error) {
	var compact bytes.Buffer
	encoder := json.NewEncoder(&compact)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return Indent(compact.Bytes()), nil
}

// Indent lays out compact JSON as json.Indent does with two spaces, but only to a depth.
func Indent(compact []byte) []byte {
	text := make([]byte, 0, 2*len(compact))
	newLine := func(depth int) {
		text = append(text, '\n')
		for range depth {
			text = append(text, ' ', ' ')
		}
	}
	depth := 0
	copied := 0
	for i := range punctuation(compact) {
		text = append(text, compact[copied:i]...)
		copied = i + 1
		switch mark := compact[i]; mark {
		case '{', '[':
			depth++
			text = append(text, mark)
			if depth <= mostIndented && compact[i+1] != '}' && compact[i+1] != ']' {
				newLine(depth)
			}
		case '}', ']':
			if depth <= mostIndented && compact[i-1] != '{' && compact[i-1] != '[' {
				newLine(depth - 1)
			}
			depth--
			text = append(text, mark)
		case ',':
			text = append(text, mark)
			if depth <= mostIndented {
				newLine(depth)
			}
		case ':':
			text = append(text, mark)
			if depth <= mostIndented {
				text = append(text, ' ')
			}
		}
	}
	return append(text, compact[copied:]...)
}

// Depth is how deep a JSON text is nested.
func Depth(text []byte) (deepest int) {
	depth := 0
	for i := range punctuation(text) {
		switch text[i] {
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
		}
	}
	return deepest
}

// punctuation yields the place of each bracket, comma and colon that is in no string.
func punctuation(text []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		inString := false
		for i := 0; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case '"':
				inString = !inString
			case '{', '[', '}', ']', ',', ':':
				if !inString && !yield(i) {
					return
				}
			}
		}
	}
}
