package webgpt

import (
	_ "embed"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
)

// DefaultSelectors is what is known of the site's markup.
//
//go:embed selectors.json
var DefaultSelectors []byte

type selectors struct {
	Layouts []struct {
		Name       string `json:"name" is:"required"`
		Composer   string `json:"composer" is:"required"`
		Send       string `json:"send" is:"required"`
		Stop       string `json:"stop" is:"required"`
		Turn       string `json:"turn" is:"required"`
		Prompt     string `json:"prompt" is:"required"`
		Answer     string `json:"answer" is:"required"`
		AnswerBody string `json:"answer_body" is:"required"`
		Copy       string `json:"copy" is:"required"`
	} `json:"layouts"`
	Notices         string   `json:"notices"`
	RateLimit       []string `json:"rate_limit_phrases"`
	Full            []string `json:"conversation_full_phrases"`
	LoginButton     string   `json:"login_button"`
	LoginURLs       []string `json:"login_urls"`
	Challenge       string   `json:"challenge"`
	ChallengeTitles []string `json:"challenge_titles"`
}

// SelectorsPath is the file whose keys replace the default ones.
func (e Executor) SelectorsPath() string { return filepath.Join(e.Dir, "selectors.json") }

func (e Executor) selectors() (s selectors, err error) {
	own, err := document.ReadFile(e.SelectorsPath())
	if errors.Is(err, fs.ErrNotExist) {
		own = []byte("{}")
		err = nil
	}
	for _, text := range [][]byte{DefaultSelectors, own} {
		d := document.Parse(e.SelectorsPath(), text)
		if d.Root != nil {
			d.Decode(d.Root, &s)
		}
		if err == nil && d.Diagnostics.HasErrors() {
			err = errors.New(d.Diagnostics[0].Message)
		}
	}
	if err != nil {
		return s, executor.Errorf("invalid_config", "%s: %v", e.SelectorsPath(), err)
	}
	return s, nil
}

func hasAny(text string, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		return strings.Contains(strings.ToLower(text), strings.ToLower(phrase))
	})
}

// wall names what a person must deal with before the page can be used.
func (s selectors) wall(v view) error {
	switch {
	case v.Layout == "" && (v.Challenge || hasAny(v.Title, s.ChallengeTitles)):
		return executor.Errorf("webgpt_challenge", "the tab shows a challenge page: pass it by hand")
	case v.Login || hasAny(v.URL, s.LoginURLs):
		return executor.Errorf("webgpt_login_required", "the tab is not signed in: sign in by hand")
	case hasAny(v.Notices, s.RateLimit):
		return executor.Errorf("webgpt_rate_limited", "the site says %.200q: try again in five minutes or more", v.Notices)
	case hasAny(v.Notices, s.Full):
		return executor.Errorf("webgpt_conversation_full", "the conversation is full: start another, and set expected_url to it")
	}
	return nil
}
