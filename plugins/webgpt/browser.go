package webgpt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/executor"
)

const launchPatience = 30 * time.Second

var (
	devToolsID     = lazy.Regexp(`^[0-9A-Fa-f]{32}$`)
	extensionID    = lazy.Regexp(`^\d{1,18}$`)
	conversationID = lazy.Regexp(`^(?:/g/[^/]+)?(/c/[^/]+)$`)
	chromeNames    = []string{
		"google-chrome",
		"google-chrome-stable",
		"chromium",
		"chromium-browser",
		"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	}
)

// Tab is an open page.
type Tab struct {
	ID    string `json:"tab_id"`
	URL   string `json:"url"`
	Title string `json:"title"`
}

// Profile is Chrome's folder. Chrome does not open its debugging port for the everyday one.
func (e Executor) Profile() string { return filepath.Join(e.Dir, "profile") }

// FindChrome returns the first browser that is installed, or "".
func FindChrome() string {
	for _, name := range chromeNames {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// Launch starts a Chrome that outlives this process, and returns its process id once it answers.
func (e Executor) Launch(ctx context.Context, chrome, page string, flags []string) (int, error) {
	if err := os.MkdirAll(e.Profile(), 0o700); err != nil {
		return 0, err
	}
	log, err := os.Create(filepath.Join(e.Dir, "chrome.log"))
	if err != nil {
		return 0, err
	}
	defer log.Close()
	cmd := exec.Command(
		chrome,
		slices.Concat([]string{"--user-data-dir=" + e.Profile(), "--remote-debugging-port=0", "--no-first-run"}, flags, []string{"--", page})...)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ctx, stop := context.WithTimeout(ctx, launchPatience)
	defer stop()
	go func() {
		_ = cmd.Wait()
		stop()
	}()
	for pause(ctx) {
		if tabs, _ := e.Tabs(ctx, ""); len(tabs) > 0 {
			return cmd.Process.Pid, nil
		}
	}
	_ = cmd.Process.Kill()
	return 0, fmt.Errorf("%s did not open its debugging port: see %s", chrome, log.Name())
}

// lastAddress is where the Chrome of Launch listens, or did when it last ran.
func (e Executor) lastAddress() (address netip.AddrPort, path string, err error) {
	text, err := os.ReadFile(filepath.Join(e.Profile(), "DevToolsActivePort"))
	if err != nil {
		return address, "", err
	}
	port, path, _ := strings.Cut(string(text), "\n")
	address, err = netip.ParseAddrPort("127.0.0.1:" + port)
	return address, strings.TrimSpace(path), err
}

// Ports has the debugging port while it is open. Whoever reaches it is signed in as the person, and can read their files.
func (e Executor) Ports() []uint16 {
	address, _, err := e.lastAddress()
	if err != nil {
		return nil
	}
	conn, err := net.DialTimeout("tcp", address.String(), time.Second)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil
	} else if err == nil {
		_ = conn.Close()
	}
	return []uint16{address.Port()}
}

// connect reaches the browser, and opens no tab in it. The connection ends with ctx.
func (e Executor) connect(ctx context.Context, endpoint string) (context.Context, error) {
	if endpoint == "" {
		address, path, err := e.lastAddress()
		if err != nil {
			return nil, unreachable(errors.New("it has never been started"))
		}
		endpoint = "ws://" + address.String() + path
	}
	allocator, _ := remote.NewAllocator(ctx, endpoint)
	browser, _ := chromedp.NewContext(allocator, chromedp.WithDetachOnCancel(), chromedp.WithErrorf(func(string, ...any) {}))
	return browser, nil
}

func unreachable(err error) error {
	return executor.Errorf("webgpt_browser_unreachable", "cannot reach Chrome (%v): run tau-run webgpt open", err)
}

func tabsOf(browser context.Context) ([]Tab, error) {
	targets, err := chromedp.Targets(browser)
	if err != nil {
		return nil, unreachable(err)
	}
	tabs := []Tab{}
	for _, t := range targets {
		if t.Type == "page" {
			tabs = append(tabs, Tab{string(t.TargetID), t.URL, t.Title})
		}
	}
	slices.SortFunc(tabs, func(a, b Tab) int { return strings.Compare(a.URL+" "+a.ID, b.URL+" "+b.ID) })
	return tabs, nil
}

// Tabs lists the pages of the browser at endpoint, by default the one that Launch started.
func (e Executor) Tabs(ctx context.Context, endpoint string) ([]Tab, error) {
	ctx, stop := context.WithTimeout(ctx, launchPatience)
	defer stop()
	browser, err := e.connect(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	return tabsOf(browser)
}

// place is what of a URL names a conversation.
func place(address string) string {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Host == "" {
		return address
	}
	path := conversationID.ReplaceAllString(strings.TrimSuffix(u.Path, "/"), "$1")
	return u.Scheme + "://" + strings.TrimPrefix(strings.ToLower(u.Host), "www.") + path
}

// identify finds the one tab that a node names, and says how. isRight judges a URL.
func identify(tabs []Tab, id, expected string, isRight func(string) bool) (tab Tab, how string, err error) {
	const list = "; tau-run webgpt tabs lists them"
	if devToolsID.MatchString(id) {
		i := slices.IndexFunc(tabs, func(t Tab) bool { return strings.EqualFold(t.ID, id) })
		if i < 0 {
			return tab, "", executor.Errorf("webgpt_tab_not_open", "no tab has the id %s, and ids change when Chrome restarts"+list, id)
		}
		return tabs[i], "devtools_id_and_url", nil
	} else if !extensionID.MatchString(id) {
		return tab, "", executor.Errorf("webgpt_invalid_tab_id", "%.60q is not a tab's id"+list, id)
	}
	tabs = slices.DeleteFunc(tabs, func(t Tab) bool { return !isRight(t.URL) })
	switch len(tabs) {
	case 0:
		return tab, "", executor.Errorf("webgpt_tab_not_open", "no tab shows %s"+list, expected)
	case 1:
		return tabs[0], "only_tab_with_url", nil
	}
	return tab, "", executor.Errorf(
		"webgpt_tab_ambiguous",
		"%d tabs show %s, and a numeric id cannot be checked: give the DevTools id"+list,
		len(tabs),
		expected,
	)
}
