package secret

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAStreamIsMaskedHoweverItIsCut(t *testing.T) {
	m := Masker{}.With("abab-secret").With("secret").With("line one\nline two")
	const text, want = "ababab-secret, a secret, line one\nline two, abab-secre", "ab(masked), a (masked), (masked), abab-secre"
	for size := 1; size <= len(text); size++ {
		var out bytes.Buffer
		w := m.Writer(&out)
		for chunk := range slices.Chunk([]byte(text), size) {
			_, _ = w.Write(chunk)
		}
		_ = w.Close()
		if out.String() != want {
			t.Errorf("in chunks of %d: %q", size, out.String())
		}
	}
}

func TestWhatCountsAsASecret(t *testing.T) {
	environ := []string{"GH_TOKEN=ghp_0123456789", "SSH_KEY_PATH=/home/a/.ssh/id", "KEYBOARD=de-latin1-x", "BRANCH=main", "READ=Pa55word",
		"NAMED=plain", "INDEX=https://me:0123456789@example.com", "POOL=http://tok3nABCDEF9@example.com"}
	got := FromEnvironment(environ, []string{"NAMED"}, []string{"BRANCH", "READ"}).String(strings.Join(environ, " "))
	if want := "GH_TOKEN=(masked) SSH_KEY_PATH=/home/a/.ssh/id KEYBOARD=de-latin1-x BRANCH=main READ=(masked) NAMED=(masked) INDEX=https://me:(masked)@example.com POOL=http://(masked)@example.com"; got != want {
		t.Error(got)
	}
}

func TestAPasswordIsMaskedThoughItIsAPlainWord(t *testing.T) {
	m := Masker{}.WithPlainPasswords([]string{"DB_PASSWORD=swordfish", "POSTGRES_PASSWORD=postgres", "PASSWORD_MODE=required"})
	if got := m.String("swordfish postgres required"); got != "(masked) postgres required" {
		t.Error(got)
	}
}

func TestJSONIsMaskedThroughItsEscapes(t *testing.T) {
	if got := string(
		Masker{}.With("pässword").JSON([]byte(`{"p\u00e4ssword": ["a p\u00e4ssword", 1.10]}`)),
	); got != `{"(masked)":["a (masked)",1.10]}` {
		t.Error(got)
	}
}

func FuzzMask(f *testing.F) {
	f.Add("say ", " again", uint8(7))
	f.Fuzz(func(t *testing.T, before, after string, cut uint8) {
		const value = "hunter2-hunter2-é"
		text := []byte(before + value + after)
		at := min(int(cut), len(text))
		var masked strings.Builder
		w := Masker{}.With(value).Writer(&masked)
		_, _ = w.Write(text[:at])
		_, _ = w.Write(text[at:])
		if err := w.Close(); err != nil || strings.Contains(masked.String(), value) {
			t.Fatalf("%q, %v", &masked, err)
		}
		Settings(before + after)
	})
}

func TestASecretOfSeveralLinesIsFoundHoweverItIsFramed(t *testing.T) {
	m := Masker{}.With("-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nAbCdEfGhIjKlMnOp\n-----END KEY-----")
	for text, want := range map[string]bool{
		"// MIIEvQIBADANBgkq\n// AbCdEfGhIjKlMnOp":       true,
		`"MIIEvQIBADANBgkq\n" + "AbCdEfGhIjKlMnOp\n"`:    true,
		"-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nanother": false,
	} {
		if m.Finds(text) != want {
			t.Errorf("%q: got %v", text, !want)
		}
	}
	if (Masker{}).With("postgres\nhunter2").Finds("user = postgres") {
		t.Error("one plain word is taken for the secret")
	}
}

func TestASecretIsMaskedAsOtherProgramsWriteJSON(t *testing.T) {
	const login = `{"web": {"clientSecret": "GOCSPX-9fj3kAl2", "token_uri": "https://example.com/token"}}`
	m := Masker{}.With(login).With(`Zq81&xx"N4v7`)
	if got := m.String(`GOCSPX-9fj3kAl2 https://example.com/token Zq81&xx\"N4v7`); got != "(masked) https://example.com/token (masked)" {
		t.Error(got)
	}
}

func TestPrintsTellASecretWithoutHoldingIt(t *testing.T) {
	prints := Masker{}.With("hunter2-hunter2").With("other-15-length").Prints()
	if strings.Contains(fmt.Sprint(prints), "hunter2") {
		t.Error("the prints hold the value")
	}
	const text = "hunter2-hunter2, 2retnuh-2retnuh and other-15-length"
	if got := (Masker{}).WithPrinted(prints, text).String(text); got != "(masked), 2retnuh-2retnuh and (masked)" {
		t.Error(got)
	}
}
