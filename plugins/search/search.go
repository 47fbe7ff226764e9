// Package search asks Brave Search, and writes a receipt that names its sources.
package search

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/redact"
	"github.com/tau-run/tau-run/internal/base/research"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

const packetName, receiptName = "research-source-packet.json", "research-source-receipt.json"

// Config is a search node's config.
type Config struct {
	Query   string `json:"query" doc:"At most 400 characters and 50 words. Default the input named query."`
	Count   int    `json:"count" is:"min=1,max=20" doc:"Default 5."`
	APIKey  string `json:"api_key" doc:"Default $BRAVE_API_KEY or $BRAVE_SEARCH_API_KEY."`
	BaseURL string `json:"base_url" doc:"Default https://api.search.brave.com."`
}

// Executor is the search executor.
type Executor struct{ Version string }

// Describe implements executor.Executor.
func (e Executor) Describe(context.Context) (executor.Description, error) {
	return executor.Description{
		Name:         "search",
		Version:      e.Version,
		ConfigSchema: chat.ConfigSchema[Config](),
		RunsNothing:  true,
		Research:     true,
	}, nil
}

// Probe implements executor.Executor. It spends one query.
func (e Executor) Probe(ctx context.Context, given executor.Config) (executor.Health, error) {
	var config Config
	err := chat.Decode(given, &config)
	config.Query = "brave search api"
	config.Count = 1
	if err == nil {
		_, err = config.find(ctx)
	}
	if err != nil {
		return executor.Health{Message: err.Error()}, nil //nolint:nilerr // That is the answer.
	}
	return executor.Health{Ready: true, Message: "the key is accepted"}, nil
}

// Execute implements executor.Executor.
func (Executor) Execute(ctx context.Context, order executor.Order, _ executor.Reporter) (executor.Result, error) {
	var config Config
	if err := chat.Decode(order.Config, &config); err != nil {
		return executor.Result{}, err
	}
	input, _ := order.Inputs["query"].(string)
	words := strings.Fields(redact.Text(cmp.Or(config.Query, input)))
	config.Query = strings.Join(words, " ")
	if len(words) == 0 || len(words) > 50 || utf8.RuneCountInString(config.Query) > 400 {
		return executor.Result{}, executor.Errorf("invalid_config", "give a query of 1 to 50 words, and at most 400 characters")
	}
	sources, err := config.find(ctx)
	if limit, limited := errors.AsType[*executor.RateLimit](err); limited {
		return limit.Result(), nil
	} else if err != nil {
		return executor.Result{}, err
	} else if len(sources) == 0 {
		return executor.Result{
			Status:       executor.Fail,
			Code:         "no_sources",
			Summary:      fmt.Sprintf("nothing was found for %q", config.Query),
			ProviderLive: true,
		}, nil
	}
	summary := fmt.Sprintf("%d sources for %q", len(sources), config.Query)
	packet, _ := json.MarshalIndent(research.Packet{
		Schema:         "tau.research_source_packet.v1",
		SourceType:     "web",
		Method:         "brave",
		Query:          config.Query,
		RetrievedAt:    time.Now().UTC().Format(time.RFC3339),
		Summary:        summary,
		Classification: "design_input",
		Sources:        sources,
		Limitations:    []string{"These are the search engine's excerpts, unread and unrated."},
	}, "", "  ")
	receipt, err := research.Check(document.Parse(packetName, packet))
	if err != nil {
		return executor.Result{}, err
	}
	text, _ := json.MarshalIndent(receipt, "", "  ")
	return executor.Result{
		Status:       executor.Pass,
		Summary:      summary,
		ProviderLive: true,
		Mocked:       config.BaseURL != "",
		Output:       map[string]any{"query": config.Query, "use": receipt.Use, "sources": sources},
		Evidence:     []executor.Evidence{{Kind: "research_source_receipt", Path: receiptName}},
	}, errors.Join(executor.WriteArtifact(order, packetName, packet), executor.WriteArtifact(order, receiptName, text))
}

// A redirect would carry the key to another host.
var client = http.Client{
	Timeout:       30 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (c Config) find(ctx context.Context) (sources []research.Source, err error) {
	if strings.TrimSpace(c.APIKey) == "" {
		return nil, executor.Errorf("search_key_missing", "set BRAVE_API_KEY, or api_key for the search executor")
	}
	query := url.Values{"q": {c.Query}, "count": {strconv.Itoa(cmp.Or(c.Count, 5))}, "text_decorations": {"false"}}
	address := strings.TrimSuffix(cmp.Or(c.BaseURL, "https://api.search.brave.com"), "/") + "/res/v1/web/search?" + query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, executor.Errorf("invalid_config", "base_url is not a URL")
	}
	request.Header = http.Header{"Accept": {"application/json"}, "X-Subscription-Token": {strings.TrimSpace(c.APIKey)}}
	response, err := client.Do(request)
	if err != nil {
		return nil, executor.Errorf("search_unreachable", "cannot reach %s: %v", request.URL.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 8<<20))
	var found struct {
		Web struct {
			Results []struct{ Title, URL, Description string }
		}
	}
	if response.StatusCode == http.StatusTooManyRequests {
		return nil, &executor.RateLimit{Wait: untilReset(response.Header)}
	} else if response.StatusCode != http.StatusOK || err != nil || json.Unmarshal(body, &found) != nil {
		return nil, executor.Errorf(
			"search_failed",
			"%s answered %d, so check the key: %.200s",
			request.URL.Host,
			response.StatusCode,
			strings.Join(strings.Fields(string(body)), " "),
		)
	}
	for _, hit := range found.Web.Results {
		if title := cmp.Or(strings.TrimSpace(hit.Title), hit.URL); research.IsWeb(hit.URL) {
			excerpt := html.UnescapeString(cmp.Or(strings.TrimSpace(hit.Description), title))
			sources = append(sources, research.Source{
				Title:           html.UnescapeString(title),
				URL:             hit.URL,
				Relevance:       "MEDIUM",
				ClaimsSupported: []string{excerpt},
			})
		}
	}
	return sources, nil
}

// untilReset is the wait for the longest window that is used up. The headers list a second's and a month's, and a limit of 0 is none.
func untilReset(header http.Header) time.Duration {
	list := func(name string) []string {
		return append(strings.Split(strings.ReplaceAll(header.Get("X-RateLimit-"+name), " ", ""), ","), "")
	}
	wait := 1
	limits := list("Limit")
	remaining := list("Remaining")
	resets := list("Reset")
	for i := range 2 {
		if seconds, _ := strconv.Atoi(resets[i]); remaining[i] == "0" && limits[i] != "0" {
			wait = max(wait, seconds)
		}
	}
	return time.Duration(wait) * time.Second
}
