package digest

import (
	"encoding/json"
	"strings"
	"testing"
)

const ofABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

func TestADigestIsKnownHoweverItIsWritten(t *testing.T) {
	for written, want := range map[string]bool{
		ofABC:                  true,
		"sha256:" + ofABC:      true,
		strings.ToUpper(ofABC): true,
		ofABC[:62]:             false,
		ofABC + "00":           false,
		"sha256:":              false,
		"":                     false,
	} {
		if got := Of([]byte("abc")).Is(written); got != want {
			t.Errorf("%q: got %v, want %v", written, got, want)
		}
	}
}

func TestADigestIsStoredAsHexAndNoneAsNothing(t *testing.T) {
	sums := [2]Sum{Of([]byte("abc"))}
	text, err := json.Marshal(sums)
	if want := `["` + ofABC + `",""]`; err != nil || string(text) != want {
		t.Fatalf("got %s and %v, want %s", text, err, want)
	}
	var read [2]Sum
	if err := json.Unmarshal(text, &read); err != nil || read != sums {
		t.Errorf("got %v and %v", read, err)
	}
	if json.Unmarshal([]byte(`["abc"]`), &read) == nil {
		t.Error("it takes three digits for a digest")
	}
}
