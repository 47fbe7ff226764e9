package redact

import (
	"strings"
	"testing"
)

func TestQueryKeepsOnlyPlainWords(t *testing.T) {
	for text, want := range map[string]string{
		"login failed password: correcthorse api_key : k9Xw2mQp7Lz4Rv8T":     "login failed password api_key",
		"mysql --password opensesame -p hunter, the token is swordfish":      "mysql password p the token",
		"dial acme-secret.com [fd00:12:34::7]:22 DB1.CORP.ACME.COM: refused": "dial refused",
		"E0382: borrow of moved value in src/main.rs:4, expected utf8 404":   "E0382 borrow of moved value in expected utf8 404",
	} {
		if got := Query(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestTextRemovesTokensAndLocalPaths(t *testing.T) {
	for text, want := range map[string]string{
		"see (/home/me/a.go:3) and /srv/run/x, not https://example.com/home/x or src/tmp/y":    "see (" + LocalPath + ") and " + LocalPath + ", not https://example.com/home/x or src/tmp/y",
		"GET /media/list, DELETE `/home/feed` and GET /srv/run/x, from /media/me/disk":         "GET /media/list, DELETE `/home/feed` and GET " + LocalPath + ", from " + LocalPath,
		"ghp_000000000000000000000007 Bearer abcdefghijklmnop https://u:p4ss@h/?token=abcdef1": Token + " Bearer " + Token + " https://u:" + Token + "@h/?token=" + Token,
	} {
		if got := Text(text, "/srv/run"); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("GET /media/list in /home/me/x with", "password=hunter22")
	f.Fuzz(func(t *testing.T, before, after string) {
		const token = "ghp_0123456789abcdefghijABCDEFGHIJ"
		if got := Text(before + " " + token + " " + after); strings.Contains(got, token) && !strings.Contains(before+" "+after, token) {
			t.Fatalf("the token is left in %q", got)
		}
	})
}
