// Package webgpt asks ChatGPT in a tab of the user's own Chrome, over the DevTools protocol.
package webgpt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
	"github.com/tau-run/tau-run/plugins/internal/rounds"
)

// farewell is the end of an attempt's time, kept for a screenshot and for saying what became of the prompt.
const farewell = 10 * time.Second

// Config is a webgpt node's config.
type Config struct {
	TabID            string         `json:"tab_id" is:"required,scalars" doc:"As tau-run webgpt tabs shows it."`
	ExpectedURL      string         `json:"expected_url" is:"required" doc:"The conversation that the tab must show."`
	Prompt           string         `json:"prompt"`
	InputPath        string         `json:"input_path" doc:"A file whose text follows the prompt."`
	RoundPolicy      *rounds.Policy `json:"round_policy"`
	RecoverySentinel string         `json:"recovery_sentinel" doc:"Only read the answer that ends with this marker."`
	Endpoint         string         `json:"endpoint" doc:"A ws:// address. Default the Chrome of tau-run webgpt open."`
}

// Executor is the webgpt executor. Dir holds Chrome's profile and the tabs' locks.
type Executor struct{ Version, Dir string }

// Describe implements executor.Executor.
func (e Executor) Describe(context.Context) (executor.Description, error) {
	schema, err := json.Marshal(document.SchemaOf[Config]())
	return executor.Description{
		Name:         "webgpt",
		Version:      e.Version,
		ConfigSchema: schema,
		Model:        true,
		RunsNothing:  true,
		Research:     true,
		Asking:       &executor.Asking{NameKey: "tab_id", PromptKey: "prompt"},
	}, err
}

// Probe implements executor.Executor.
func (e Executor) Probe(ctx context.Context, config executor.Config) (executor.Health, error) {
	endpoint, _ := config["endpoint"].(string)
	tabs, err := e.Tabs(ctx, endpoint)
	expected, _ := config["expected_url"].(string)
	if id := config["tab_id"]; err == nil && id != nil {
		_, _, err = identify(tabs, fmt.Sprint(id), expected, func(address string) bool {
			return place(address) == place(expected)
		})
	}
	if err != nil {
		return executor.Health{Message: err.Error()}, nil //nolint:nilerr // That is the answer.
	}
	return executor.Health{Ready: true, Message: "Chrome answers"}, nil
}

// Execute implements executor.Executor.
func (e Executor) Execute(ctx context.Context, order executor.Order, reporter executor.Reporter) (executor.Result, error) {
	var config Config
	if err := chat.Decode(order.Config, &config); err != nil {
		return executor.Result{}, err
	}
	request := config.Prompt
	sha256 := digest.Of([]byte(config.Prompt))
	if config.InputPath != "" {
		text, hash, err := rounds.ReadText(rounds.Anchor(order, config.InputPath))
		if err != nil {
			return executor.Result{}, executor.Errorf("skill_input_missing", "cannot read the input: %v", err)
		}
		request = strings.TrimLeft(request+"\n\n"+text, "\n")
		sha256 = hash
	}
	if strings.TrimSpace(request) == "" {
		return executor.Result{}, executor.Errorf("skill_input_missing", "there is nothing to ask: give a prompt, or an input_path with text in it")
	}
	session, err := rounds.Open(order, reporter, config.RoundPolicy, sha256)
	if err != nil {
		return executor.Result{}, err
	}
	return session.Play(ctx, request+rounds.Background(order), func(ctx context.Context, turn *rounds.Turn) (rounds.Reply, error) {
		x := &exchange{Config: config, turn: turn, progress: reporter.Progress}
		if err := x.recall(); err != nil {
			return rounds.Reply{}, err
		}
		return e.inTab(ctx, x, cmp.Or(order.Deadline, time.Now().Add(time.Hour)))
	})
}

func (e Executor) inTab(ctx context.Context, x *exchange, deadline time.Time) (reply rounds.Reply, err error) {
	selectors, err := e.selectors()
	if err != nil {
		return reply, err
	}
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	browser, err := e.connect(ctx, x.Endpoint)
	if err != nil {
		return reply, err
	}
	tabs, err := tabsOf(browser)
	if err != nil {
		return reply, x.failure(err)
	}
	tab, how, err := identify(tabs, strings.TrimSpace(x.TabID), x.ExpectedURL, x.isRight)
	if err != nil {
		return reply, x.failure(err)
	} else if !x.isRight(tab.URL) && !x.mayHaveMoved() && !hasAny(tab.URL, selectors.LoginURLs) {
		return reply, x.failure(x.wrongTab(tab.URL))
	}
	x.turn.Meta["requested_tab_id"] = x.TabID
	x.turn.Meta["controlled_tab_id"] = tab.ID
	x.turn.Meta["identified_by"] = how
	spare := min(farewell, time.Until(deadline)/4)
	release, err := e.reserve(ctx, tab, deadline.Add(-spare), x.progress)
	if err != nil {
		return reply, err
	}
	defer release()
	whole, err := attach(browser, tab.ID, selectors)
	if err != nil {
		return reply, x.failure(err)
	}
	p, stop := whole.until(deadline.Add(-spare))
	defer stop()
	if reply, err = x.run(p); err == nil {
		return reply, nil
	}
	// What a wrong tab shows is not the run's business.
	if failure, _ := errors.AsType[*executor.Error](err); failure == nil || failure.Code != wrongURL {
		x.keepScreenshot(whole, spare)
	}
	return reply, x.failure(err)
}

// keepScreenshot looks before and after, as the person may move on at any moment.
func (x *exchange) keepScreenshot(whole page, spare time.Duration) {
	p, stop := whole.until(time.Now().Add(spare * 7 / 8))
	defer stop()
	if !x.isStillHere(p) {
		return
	}
	if picture := p.screenshot(time.Now().Add(spare * 3 / 4)); picture != nil && x.isStillHere(p) {
		_ = x.turn.Keep("screenshot.png", picture)
	}
}

// reserve keeps every other attempt, of any run, out of the tab.
func (e Executor) reserve(ctx context.Context, tab Tab, deadline time.Time, progress func(string)) (release func(), err error) {
	if err := os.MkdirAll(filepath.Join(e.Dir, "tabs"), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(e.Dir, "tabs", digest.Of([]byte(tab.ID)).Short(16)))
	if free, _ := lock.TryLock(); !free {
		progress("waiting for the tab")
		ctx, stop := context.WithDeadline(ctx, deadline)
		defer stop()
		if _, err := lock.TryLockContext(ctx, pollEvery); err != nil {
			return nil, executor.Errorf("webgpt_tab_busy", "another attempt kept the tab: give this node its own, or more time")
		}
	}
	return func() { _ = lock.Close() }, nil
}
