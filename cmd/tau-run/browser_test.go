package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tau-run/tau-run/plugins/webgpt"
)

var sentinelOf = regexp.MustCompile(`<<<WEBGPT_DONE:\S+>>>`)

// required reports whether a program that a test needs is there. In CI it has to be.
func required(name string, found bool) (bool, error) {
	if !found && os.Getenv("CI") == "true" {
		return false, fmt.Errorf("%s is not installed, and CI=true", name)
	}
	return found && !testing.Short(), nil
}

func hasBrowser() (bool, error) { return required("Chrome or Chromium", webgpt.FindChrome() != "") }

// offlineChrome keeps a browser to loopback.
func offlineChrome() []string {
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-crash-reporter", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return flags
}

// chatSite FILE serves the stand-in site as $SITE, and opens Chrome on it. Prompts are saved as sent/N.md, and get the file's
// replies in turn, with SENTINEL and NONCE filled in. A reply with "hold" stops halfway until that file exists.
func chatSite(ts *testscript.TestScript, _ bool, args []string) {
	replies := strings.Split(strings.TrimSpace(ts.ReadFile(args[0])), "\n")
	work := ts.Getenv("WORK")
	page := filepath.Join(ts.Getenv("PROJECT"), "testdata", "webgpt", "site.html")
	ts.Check(os.Mkdir(work+"/sent", 0o700))
	var served atomic.Int64
	routes := http.NewServeMux()
	routes.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, page) })
	routes.HandleFunc("POST /send", func(w http.ResponseWriter, r *http.Request) {
		prompt, _ := io.ReadAll(r.Body)
		n := int(served.Add(1))
		_ = os.WriteFile(fmt.Sprintf("%s/sent/%d.md", work, n), prompt, 0o600)
		var reply struct{ Say, Hold string }
		_ = json.Unmarshal([]byte(replies[min(n, len(replies))-1]), &reply)
		text := strings.NewReplacer("SENTINEL", string(sentinelOf.Find(prompt)), "NONCE", string(nonceOf.Find(prompt))).Replace(reply.Say)
		for chunk := range slices.Chunk([]byte(text), len(text)/4+1) {
			_, _ = w.Write(chunk)
			w.(http.Flusher).Flush()
			for waiting := true; waiting && r.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
				_, err := os.Stat(filepath.Join(work, reply.Hold))
				waiting = err != nil
			}
		}
	})
	server := httptest.NewServer(routes)
	ts.Defer(server.Close)
	ts.Setenv("SITE", server.URL)
	// Chrome's socket needs a short temporary folder.
	ts.Check(
		ts.Exec(
			"env",
			append([]string{"TMPDIR=/tmp", "tau-run", "webgpt", "open", "--json", "--url", server.URL + "/c/first", "--"}, offlineChrome()...)...),
	)
	pid, err := strconv.Atoi(lookUp(ts, ts.ReadFile("stdout"), "pid"))
	ts.Check(err)
	ts.Defer(func() {
		_ = syscall.Kill(pid, syscall.SIGTERM)
		waitFor(ts, "the end of Chrome", func() bool { return !isRunning(strconv.Itoa(pid)) })
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	})
}

// openTab PATH opens a tab in the background as a person would, and sets $TAB and $URL.
func openTab(ts *testscript.TestScript, _ bool, args []string) {
	ctx, stop := context.WithTimeout(context.Background(), patience)
	defer stop()
	ctx, _ = remote.NewAllocator(
		ctx,
		"ws://127.0.0.1:"+strings.Join(strings.Fields(ts.ReadFile(ts.Getenv("TAU_HOME")+"/webgpt/profile/DevToolsActivePort")), ""),
	)
	ctx, _ = chromedp.NewContext(ctx, chromedp.WithDetachOnCancel())
	url := ts.Getenv("SITE") + args[0]
	made, err := chromedp.CallBrowser(ctx, target.CreateTarget, target.CreateTargetParams{URL: url, Background: new(true)})
	ts.Check(err)
	waitFor(ts, url, func() bool {
		tabs, _ := chromedp.Targets(ctx)
		return slices.ContainsFunc(tabs, func(t *target.Info) bool {
			return t.TargetID == made.TargetID && (t.Title == "Chat" || strings.HasPrefix(t.Title, "Just"))
		})
	})
	ts.Setenv("TAB", string(made.TargetID))
	ts.Setenv("URL", url)
}

// fill TEMPLATE FILE writes a file with the script's variables filled in.
func fill(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

// braveServer stands in for Brave Search as $BRAVE_URL, and appends each query to the file "queries". Its first answer is a rate limit.
func braveServer(ts *testscript.TestScript, _ bool, _ []string) {
	log, err := os.Create(ts.MkAbs("queries"))
	ts.Check(err)
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query().Get("q"); {
		case r.URL.Path != "/res/v1/web/search" || r.Header.Get("X-Subscription-Token") != "brave-key-1234":
			http.Error(w, `{"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}`, http.StatusUnprocessableEntity)
		case served.Add(1) == 1:
			w.Header()["X-Ratelimit-Remaining"] = []string{"0, 1999"}
			w.Header()["X-Ratelimit-Reset"] = []string{"1, 1419704"}
			w.WriteHeader(http.StatusTooManyRequests)
		case query == "nothing":
			fmt.Fprint(w, `{"type": "search"}`)
		default:
			fmt.Fprintln(log, query)
			fmt.Fprint(
				w,
				`{"web": {"results": [{"title": "Q &amp; A", "url": "https://example.com/a", "description": "Use --heading."}, {"url": "javascript:1"}]}}`,
			)
		}
	}))
	ts.Defer(func() {
		server.Close()
		_ = log.Close()
	})
	ts.Setenv("BRAVE_URL", server.URL)
}
