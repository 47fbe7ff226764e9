package memory

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
)

const (
	urlVariable     = "TAU_MEMORY_URL"
	servicePatience = 15 * time.Second
	scope           = "tau"
)

// service is Tau's Memory service.
type service struct{ url, token string }

// A redirect would carry the question, and the token, to another host.
var client = http.Client{
	Timeout:       servicePatience,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (s service) post(ctx context.Context, path string, body map[string]any, into any) error {
	fail := func(why any) error {
		return problem.New(problem.NotReady, "memory_failed", "check $"+urlVariable, "the Memory service's %s failed: %v", path, why)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(s.url, "/")+path, bytes.NewReader(contract.JSON(body)))
	if err != nil {
		return fail("that is no URL")
	}
	request.Header.Set("Content-Type", "application/json")
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := client.Do(request)
	if err != nil {
		return fail(errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fail(response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 16<<20)).Decode(into); err != nil {
		return fail(err)
	}
	return nil
}

// recall fills in a turn's stages and its route. A call that fails is never made up for.
func (s service) recall(ctx context.Context, t *Turn) error {
	var intent struct {
		Action, Intent string
		Mocked         bool
	}
	if err := s.post(ctx, "/intent", map[string]any{"q": t.Question, "scope": scope, "app": scope, "fast": true}, &intent); err != nil {
		return err
	}
	t.Intent = strings.ToUpper(cmp.Or(intent.Action, intent.Intent))
	t.Entities = parse(t.Question, time.Now()).entities()
	var found struct {
		Items, Results []map[string]any
		Mocked         bool
	}
	if err := s.post(ctx, "/recall", map[string]any{"q": t.Question, "scope": scope, "k": mostRecalled}, &found); err != nil {
		return err
	}
	t.Mocked = intent.Mocked || found.Mocked
	if found.Items == nil {
		found.Items = found.Results
	}
	for i, fields := range found.Items[:min(len(found.Items), mostRecalled)] {
		t.Recalled = append(t.Recalled, itemOf(fields, i+1))
	}
	return t.follow(Route(t.Intent))
}

func itemOf(fields map[string]any, number int) Item {
	first := func(keys ...string) string {
		for _, key := range keys {
			if text, _ := fields[key].(string); text != "" {
				return brief(text)
			}
		}
		return ""
	}
	return Item{
		ID:   cmp.Or(first("_key", "id", "key"), fmt.Sprint("memory-", number)),
		Text: cmp.Or(first("text", "content", "solution", "summary"), brief(string(contract.JSON(fields)))),
	}
}

func (t *Turn) follow(route Route) error {
	t.Route = route
	switch {
	case route == Answer && len(t.Recalled) > 0:
		t.Text = listed(t.Recalled)
	case route == Answer, route == Deflect, route == "NO_MATCH":
		t.Route = Deflect
		t.Text = "Memory has nothing on that."
	case route == Clarify:
		t.Text = "Memory finds that unclear. What exactly would you like to know?"
	case route != Research && route != Compliance:
		t.Route = ""
		return problem.New(problem.Blocked, "unknown_route", "", "the Memory service gave the route %.60q, which is not known", route)
	}
	return nil
}
