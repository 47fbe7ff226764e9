package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tau-run/tau-run/plugins/webgpt"
)

var screenshots = flag.String("screenshots", "", "a folder for the viewer test's screenshots")

// viewerPages maps a script to its browser.
var viewerPages sync.Map

// serveViewer ARGS... serves the viewer for the rest of the script, and sets $VIEW, $ORIGIN, $PORT and $VIEWER_PID.
func serveViewer(ts *testscript.TestScript, _ bool, args []string) {
	cmd := workspace{dir: ts.Getenv("WORK")}.command(append([]string{"view", "--json"}, args...)...)
	printed, err := cmd.StdoutPipe()
	ts.Check(err)
	ts.Check(cmd.Start())
	ts.Defer(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	var started struct{ URL string }
	ts.Check(json.NewDecoder(printed).Decode(&started))
	address, _, _ := strings.Cut(started.URL, "#")
	ts.Setenv("VIEW", address)
	ts.Setenv("VIEWER_PID", strconv.Itoa(cmd.Process.Pid))
	ts.Setenv("PORT", strings.Split(strings.Split(address, ":")[2], "/")[0])
	ts.Setenv("ORIGIN", strings.Join(strings.Split(address, "/")[:3], "/"))
}

// request STATUS METHOD URL [HOST] gives the body as stdout.
func request(ts *testscript.TestScript, _ bool, args []string) {
	r, err := http.NewRequest(args[1], args[2], nil)
	ts.Check(err)
	r.Host = append(args, "")[3]
	response, err := http.DefaultClient.Do(r)
	ts.Check(err)
	defer response.Body.Close()
	_, _ = io.Copy(ts.Stdout(), response.Body)
	if strconv.Itoa(response.StatusCode) != args[0] {
		ts.Fatalf("the status is %s, want %s", response.Status, args[0])
	}
}

func newBrowser() (ctx context.Context, closeBrowser func()) {
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(webgpt.FindChrome()), chromedp.NoFirstRun}
	for _, each := range offlineChrome() {
		if name, value, hasValue := strings.Cut(each[2:], "="); hasValue {
			options = append(options, chromedp.Flag(name, value))
		} else {
			options = append(options, chromedp.Flag(name, true))
		}
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	return ctx, func() {
		closeTab()
		stop()
	}
}

func browserOf(ts *testscript.TestScript) context.Context {
	if ctx, open := viewerPages.Load(ts); open {
		return ctx.(context.Context)
	}
	ctx, closeBrowser := newBrowser()
	ts.Check(chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	var outside sync.Map
	origin := ts.Getenv("ORIGIN")
	ts.Check(chromedp.Listen(ctx, func(event any) {
		if sent, is := event.(*network.EventRequestWillBeSent); is && !strings.HasPrefix(sent.Request.URL, origin) &&
			!strings.HasPrefix(sent.Request.URL, "data:") {
			outside.Store(sent.Request.URL, true)
		}
	}))
	viewerPages.Store(ts, ctx)
	ts.Defer(func() {
		closeBrowser()
		for url := range outside.Range {
			ts.Fatalf("the page asked for %v", url)
		}
	})
	return ctx
}

// page drives a browser: go URL, see QID [TEXT], lacks TEXT, click QID, key QID KEY, type QID TEXT, holds SCRIPT, size WIDTH HEIGHT, shot NAME.
// see, lacks and holds wait.
func page(ts *testscript.TestScript, _ bool, args []string) {
	ctx, stop := context.WithTimeout(browserOf(ts), 2*patience)
	defer stop()
	holds := func(script string) {
		for giveUp := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
			if held, _ := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+script+")")); held {
				return
			}
			if time.Now().After(giveUp) {
				text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
				ts.Fatalf("gave up waiting for %s on a page that says %.2000q", script, text)
			}
		}
	}
	selector := fmt.Sprintf("[data-qid=%q]", args[1])
	switch args[0] {
	case "go":
		ts.Check(chromedp.Do(ctx, chromedp.Navigate(args[1])))
	case "see":
		holds(fmt.Sprintf("[...document.querySelectorAll(%q)].some((e) => e.textContent.includes(%q))", selector, append(args, "")[2]))
	case "lacks":
		holds(fmt.Sprintf("!document.body.textContent.includes(%q)", args[1]))
	case "type":
		ts.Check(chromedp.Do(ctx, chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(args[2])))
	case "click":
		// The graph may move between aiming and pressing, so the page itself clicks what a pointer would hit.
		holds(fmt.Sprintf(`((e) => { e.scrollIntoView({block: "nearest"}); const r = e.getBoundingClientRect();
			return e.contains(document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2)) && !e.click() })(document.querySelector(%q))`, selector))
	case "key":
		ts.Check(
			chromedp.Do(
				ctx,
				chromedp.Focus(chromedp.CSS(selector)),
				chromedp.KeyEvent(map[string]string{"enter": kb.Enter, "escape": kb.Escape, "home": kb.Home, "right": kb.ArrowRight}[args[2]]),
			),
		)
	case "holds":
		holds(args[1])
	case "size":
		width, _ := strconv.ParseInt(args[1], 10, 64)
		height, _ := strconv.ParseInt(args[2], 10, 64)
		ts.Check(chromedp.Do(ctx, chromedp.EmulateViewport(width, height)))
	case "shot":
		if *screenshots != "" {
			picture, err := chromedp.Run(ctx, chromedp.CaptureScreenshot())
			ts.Check(err)
			ts.Check(os.WriteFile(filepath.Join(*screenshots, args[1]+".png"), picture, 0o600))
		}
	default:
		ts.Fatalf("page cannot %s", args[0])
	}
}
