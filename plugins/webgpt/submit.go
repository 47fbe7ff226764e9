package webgpt

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
)

const (
	// Above these the site makes a paste an attachment, and may cut a prompt short.
	pasteRunes, maxPromptRunes = 4000, 50_000
	drawPatience               = 5 * time.Second
)

// sameText allows for the no-break spaces that an editor puts in place of plain ones.
func sameText(a, b string) bool { return plainSpaces(a) == plainSpaces(b) }

func plainSpaces(text string) string { return strings.ReplaceAll(text, "\u00a0", " ") }

// ready waits for a composer in the right conversation, with no answer under way.
func (x *exchange) ready(p page) (view, error) {
	for start := time.Now(); ; {
		v, err := call[view](p, "look", x.Sentinel)
		if err == nil {
			err = p.selectors.wall(v)
		}
		switch {
		case err != nil:
			return v, err
		case !x.isRight(v.URL):
			return v, x.wrongTab(v.URL)
		case v.Layout != "" && !v.Busy || v.Prompt != "":
			return v, nil
		case v.Layout == "" && time.Since(start) > drawPatience:
			return v, layoutChanged("composer")
		case !pause(p):
			return v, errors.New("the tab stayed busy with another answer")
		}
	}
}

func (x *exchange) submit(p page) error {
	if length := len([]rune(x.Sent)); length > maxPromptRunes {
		return fmt.Errorf("the prompt has %d characters, and the limit is %d", length, maxPromptRunes)
	}
	v, err := x.ready(p)
	switch {
	case err != nil:
		return err
	case v.Prompt != "": // A person has sent the draft that a crash left.
		return x.reach(p, accepted)
	case strings.TrimSpace(v.Draft) != "" && !strings.HasPrefix(plainSpaces(x.Sent), plainSpaces(v.Draft)) && !strings.Contains(v.Draft, x.Sentinel):
		return errors.New("the composer holds a draft: send it or clear it")
	}
	if err := x.reach(p, prepared); err != nil {
		return err
	}
	point, err := x.compose(p)
	if err != nil {
		return err
	}
	if err := x.reach(p, clicked); err != nil {
		return err
	}
	return chromedp.Do(p, chromedp.MouseClickXY(point[0], point[1]))
}

// compose returns where to click, once the composer reads back exactly the prompt. Otherwise it leaves no draft.
func (x *exchange) compose(p page) (point []float64, err error) {
	_, err = call[bool](p, "clear", "")
	for chunk := range slices.Chunk([]rune(x.Sent), pasteRunes) {
		if err == nil {
			_, err = call[bool](p, "paste", string(chunk))
		}
	}
	var v view
	for start := time.Now(); err == nil && pause(p) && time.Since(start) < drawPatience; {
		if point, err = call[[]float64](p, "aim", ""); err == nil {
			v, err = x.ready(p)
		}
		if err == nil && len(point) == 2 && sameText(v.Draft, x.Sent) {
			return point, nil
		}
	}
	if x.isRight(v.URL) {
		_, _ = call[bool](p, "clear", "")
	}
	switch {
	case err != nil:
		return nil, err
	case sameText(v.Draft, x.Sent):
		return nil, layoutChanged("send button")
	}
	return nil, fmt.Errorf(
		"the composer did not take the prompt as it is: it reads back %d of %d characters",
		len([]rune(v.Draft)),
		len([]rune(x.Sent)),
	)
}
