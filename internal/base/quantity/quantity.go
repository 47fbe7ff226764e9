// Package quantity reads durations and sizes as people write them.
package quantity

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
)

// Age is a duration that may be written in days. It is a flag's value and a setting's.
type Age time.Duration

// Set reads 90m, 12h or 7d.
func (a *Age) Set(text string) error {
	age, err := time.ParseDuration(text)
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		var n float64
		n, err = strconv.ParseFloat(days, 64)
		age = time.Duration(min(n, 1e5) * float64(24*time.Hour))
	}
	if err != nil || age <= 0 {
		return fmt.Errorf("%q is not a duration such as 90m, 12h or 7d", text)
	}
	*a = Age(age)
	return nil
}

func (a Age) String() string { return strings.TrimPrefix(time.Duration(a).String(), "0s") }

// Type names the value in help.
func (Age) Type() string { return "duration" }

// Size is a number of bytes.
type Size int64

var sizeText = lazy.Regexp(`^(\d+(?:\.\d+)?) ?([KMGT]?)(I?)B?$`)

// Set reads 500MB or 2GiB. A bare number is refused, as its unit would be a guess.
func (s *Size) Set(text string) error {
	match := sizeText.FindStringSubmatch(strings.ToUpper(text))
	if match == nil || match[0] == match[1] {
		return fmt.Errorf("%q is not a size such as 500MB or 2GiB", text)
	}
	n, _ := strconv.ParseFloat(match[1], 64)
	for range strings.Index(" KMGT", match[2]) {
		n *= map[string]float64{"": 1000, "I": 1024}[match[3]]
	}
	*s = Size(min(max(n, 1), 1e18))
	return nil
}

func (s Size) String() string {
	if s == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f MB", float64(s)/1e6)
}

// Type names the value in help.
func (Size) Type() string { return "size" }

func decode(d *document.Document, v *document.Value, set func(string) error) {
	var text string
	d.Decode(v, &text)
	if v.Kind == document.String {
		if err := set(text); err != nil {
			d.Error(v.Pos, "invalid_value", err.Error(), "Give a number and its unit.")
		}
	}
}

// DecodeValue implements document.Decodable.
func (a *Age) DecodeValue(d *document.Document, v *document.Value) { decode(d, v, a.Set) }

// DecodeValue implements document.Decodable.
func (s *Size) DecodeValue(d *document.Document, v *document.Value) { decode(d, v, s.Set) }

// JSONSchema implements document.Decodable.
func (*Age) JSONSchema() document.Schema { return document.SchemaOf[string]() }

// JSONSchema implements document.Decodable.
func (*Size) JSONSchema() document.Schema { return document.SchemaOf[string]() }
