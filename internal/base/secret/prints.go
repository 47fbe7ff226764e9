package secret

import (
	"crypto/rand"
	"slices"

	"github.com/tau-run/tau-run/internal/base/digest"
)

// Prints let a process that lacks some secrets tell them in a text. They may be stored, as they do not hold the values.
type Prints struct {
	Salt string
	// ByLength has the prints of the values of each length.
	ByLength map[int][]Print
}

// Print stands for one value.
type Print struct {
	// Sum, of its bytes, spares most places in a text the digest.
	Sum    byte
	Digest digest.Sum
}

// Prints returns those of all that is masked.
func (m Masker) Prints() Prints {
	p := Prints{Salt: rand.Text(), ByLength: map[int][]Print{}}
	for _, value := range m.values {
		var sum byte
		for _, b := range value {
			sum += b
		}
		p.ByLength[len(value)] = append(p.ByLength[len(value)], Print{sum, p.digestOf(string(value))})
	}
	return p
}

func (p Prints) digestOf(value string) digest.Sum { return digest.Of([]byte(p.Salt + value)) }

// WithPrinted returns a masker that also masks the values in text that there are prints of.
func (m Masker) WithPrinted(p Prints, text string) Masker {
	for length, prints := range p.ByLength {
		var sum byte
		for end := 1; end <= len(text) && len(prints) > 0; end++ {
			sum += text[end-1]
			if end > length {
				sum -= text[end-length-1]
			}
			value := text[max(end-length, 0):end]
			isOfValue := func(known Print) bool { return known.Sum == sum && known.Digest == p.digestOf(value) }
			if slices.ContainsFunc(prints, isOfValue) {
				m = m.With(value)
				prints = slices.DeleteFunc(slices.Clone(prints), isOfValue)
			}
		}
	}
	return m
}
