package webgpt

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
)

const pollEvery = 200 * time.Millisecond

//go:embed page.js
var pageScript string

// view is what the tab shows.
type view struct {
	URL       string `json:"url"`
	Title     string `json:"title"`
	Layout    string `json:"layout"`
	Login     bool   `json:"login"`
	Challenge bool   `json:"challenge"`
	Notices   string `json:"notices"`
	Draft     string `json:"draft"`
	Busy      bool   `json:"busy"`
	// Prompt is the sent message that holds the sentinel.
	Prompt string `json:"prompt"`
	// Answer is the newest, and Finished is set once it has its Copy button.
	Answer   string `json:"answer"`
	Finished bool   `json:"finished"`
}

// page is a tab that is borrowed: letting go of it leaves it open.
type page struct {
	context.Context
	selectors selectors
}

func attach(browser context.Context, id string, s selectors) (page, error) {
	tab, _ := chromedp.NewContext(browser, chromedp.WithTargetID(target.ID(id)), chromedp.WithDetachOnCancel())
	// A tab in the background would otherwise not take a paste, or draw its answer.
	_, err := chromedp.Call(tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	return page{tab, s}, err
}

func (p page) until(deadline time.Time) (page, context.CancelFunc) {
	ctx, stop := context.WithDeadline(p, deadline)
	return page{ctx, p.selectors}, stop
}

// call runs a verb of page.js. Its argument goes as JSON, and so stays text.
func call[T any](p page, verb, argument string) (T, error) {
	arguments, _ := json.Marshal([]any{p.selectors, verb, argument})
	script := fmt.Sprintf("(%s)(...%s)", strings.TrimRight(pageScript, ";\n"), arguments)
	return chromedp.Run(p, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// screenshot brings the tab to the front, because Chrome paints no other. Another attempt may do the same with its own.
func (p page) screenshot(deadline time.Time) (picture []byte) {
	for picture == nil && time.Now().Before(deadline) && pause(p) {
		try, stop := p.until(time.Now().Add(min(2*time.Second, time.Until(deadline))))
		_, _ = chromedp.Call(try, cdppage.BringToFront, cdp.Empty{})
		picture, _ = chromedp.Run(try, chromedp.CaptureScreenshot())
		stop()
	}
	return picture
}

func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pollEvery):
		return true
	}
}
