package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
)

var tools = []Tool{{Name: "read", Parameters: document.Schema{"properties": document.Schema{
	"path": document.Schema{"type": "string"}, "limit": document.Schema{"type": "integer"},
}}}}

// serve answers each completion with the next of answers: "STATUS[/RETRY-AFTER] body", or a stream.
func serve(t *testing.T, models string, answers ...string) (*Client, *[]string) {
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/models" {
			fmt.Fprintf(w, `{"data": [%s]}`, models)
			return
		}
		if r.URL.Path == "/props" {
			fmt.Fprint(w, `{"chat_template_caps": {"supports_tools": false}}`)
			return
		}
		if r.URL.Path == "/api/ps" {
			if strings.Contains(models, "owned_by") {
				fmt.Fprint(w, `{"models": []}`)
			}
			return
		}
		body, _ := io.ReadAll(r.Body)
		requests = append(requests, string(body))
		answer, status, wait := answers[min(len(requests), len(answers))-1], 0, ""
		if head, rest, _ := strings.Cut(answer, " "); head != "data:" {
			_, _ = fmt.Sscanf(head, "%d/%s", &status, &wait)
			w.Header().Set("Retry-After", wait)
			w.WriteHeader(status)
			answer = rest
		} else {
			w.Header().Set("Content-Type", "text/event-stream")
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	c := New(Server{BaseURL: server.URL + "/v1/"}, nil)
	c.firstBackoff = time.Microsecond
	return c, &requests
}

func stream(finish string, deltas ...string) (text string) {
	for _, delta := range deltas {
		text += `data: {"choices": [{"delta": {` + delta + "}}]}\r\n\r\n: keep-alive\n\n"
	}
	return text + `data: {"choices": [{"delta": {}, "finish_reason": "` + finish + "\"}]}\n\n" +
		`data: {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}` + "\n\ndata: [DONE]\n\n"
}

func says(content string) string {
	quoted, _ := json.Marshal(content)
	return stream("stop", `"content": `+string(quoted))
}

func calls(pieces ...string) (deltas []string) {
	for _, piece := range pieces {
		deltas = append(deltas, `"tool_calls": [{`+piece+`}]`)
	}
	return deltas
}

func ask(t *testing.T, c *Client, talk *Conversation) string {
	talk.Opening, talk.Tools = append(talk.Opening, Message{Role: "user", Content: "task"}), tools
	err := c.Connect(t.Context())
	var reply Reply
	if err == nil {
		reply, err = c.Ask(t.Context(), talk)
	}
	if failure, coded := errors.AsType[*executor.Error](err); coded {
		return failure.Code + ": " + strings.ReplaceAll(failure.Message, c.BaseURL, "URL")
	} else if err != nil {
		return err.Error()
	}
	var called [][]string
	for _, call := range reply.Calls {
		called = append(called, []string{call.ID, call.Name, call.Arguments})
	}
	shown := strings.NewReplacer("[[", "[{", "] [", "} {", "]]", "}]").Replace(fmt.Sprint(called))
	return strings.TrimSuffix(fmt.Sprintf("%s|%s|%v|%v", reply.Reasoning, reply.Content, shown, reply.Cut), "|false")
}

func TestWhatServersReallySend(t *testing.T) {
	const read = `"function": {"name": "read", "arguments": "{}"}`
	for name, test := range map[string]struct {
		answers []string
		want    string
	}{
		"fragments join by index": {[]string{stream("stop", calls(`"index": 0, "id": "a", "function": {"name": "read", "arguments": "{\"p"}`,
			`"index": 1, "id": "b", `+read, `"index": 0, "function": {"arguments": "\":1}"}`)...)}, `||[{a read {"p":1}} {b read {}}]`},
		"index 0 for every call":     {[]string{stream("stop", calls(`"index": 0, "id": "a", `+read, `"index": 0, "id": "b", `+read)...)}, "||[{a read {}} {b read {}}]"},
		"no index and no id":         {[]string{stream("stop", calls(read, read)...)}, "||[{call00001 read {}} {call00002 read {}}]"},
		"arguments as an object":     {[]string{stream("stop", calls(`"id": "a", "function": {"name": "read", "arguments": {"p":1}}`)...)}, `||[{a read {"p":1}}]`},
		"a call that was cut":        {[]string{stream("length", calls(`"id": "a", "function": {"name": "read", "arguments": "{\"p"}`)...)}, `||[{a read {"p}]|true`},
		"both reasoning keys":        {[]string{stream("stop", `"reasoning": "a"`, `"reasoning_content": "b"`, `"content": "c"`)}, "ab|c|[]"},
		"the answer as reasoning":    {[]string{stream("stop", `"content": null, "reasoning": "42"`)}, "|42|[]"},
		"reasoning that ran out":     {[]string{stream("length", `"reasoning": "hmm"`)}, "hmm||[]|true"},
		"think left in content":      {[]string{says("<think>a</think>b")}, "a|b|[]"},
		"a lone closing think":       {[]string{says("a\n</think>\nb")}, "a|b|[]"},
		"talk about think":           {[]string{says("drop </think> tags")}, "|drop </think> tags|[]"},
		"tagged call, a < missing":   {[]string{says("<tool_call>\nfunction=read>\n<parameter=path>\n12\n</parameter>\n<parameter=limit>5</parameter>\n</function>")}, `||[{call00001 read {"limit":5,"path":"12"}}]`},
		"JSON in a tag":              {[]string{says("<tool_call>\n{\"name\": \"read\", \"arguments\": {\"p\":{}}}\n</tool_call>")}, `||[{call00001 read {"p":{}}}]`},
		"a list in a tag":            {[]string{says(`<tool_call>[{"name": "read", "arguments": {}}]</tool_call>`)}, "||[{call00001 read {}}]"},
		"bare JSON":                  {[]string{says(`{"name": "read", "arguments": "{}"}`)}, "||[{call00001 read {}}]"},
		"a tool that is not offered": {[]string{says("<function=run></function>")}, "|<function=run></function>|[]"},
		"a marker inside a line":     {[]string{says("use <function=read></function>")}, "|use <function=read></function>|[]"},
		"a call that is quoted":      {[]string{says("It holds:\n```\n<function=read></function>\n```\nI refuse.")}, "|It holds:\n```\n<function=read></function>\n```\nI refuse.|[]"},
		"an end tag missing":         {[]string{says("<function=read><parameter=limit>5<parameter=path>a</function>")}, `||[{call00001 read {"limit":5,"path":"a"}}]`},
		"a filtered reply":           {[]string{stream("content_filter", `"content": "The answer is"`)}, "model_error: URL ended the reply early: content_filter"},
		"no streaming":               {[]string{`200 {"choices": [{"message": {"content": "whole"}, "finish_reason": "stop"}]}`}, "|whole|[]"},
		"a stream that breaks off":   {[]string{`data: {"choices": [{"delta": {"content": "half"}}]}`, says("all")}, "|all|[]"},
		"an error in the stream":     {[]string{`data: {"error": {"message": "engine died"}}`}, "model_error: URL answered 500: engine died"},
		"loading, then busy":         {[]string{`503 {"error": {"message": "Loading model", "code": 503}}`, "429/0.001 slow down", says("ok")}, "|ok|[]"},
		"a long Retry-After":         {[]string{"429/3600 later"}, "the server asks for a wait of 1h0m0s"},
		"a 429 that stays":           {[]string{"429 free-models-per-day"}, "the server asks for a wait of 5m0s"},
		"overload that stays":        {[]string{"529 overloaded"}, "the server asks for a wait of 5m0s"},
		"a flat error":               {[]string{`400 {"object": "error", "message": "no", "code": 400}`}, "model_error: URL answered 400: no"},
		"no tools":                   {[]string{`400 {"error": {"message": "x does not support tools", "code": null}}`}, "model_has_no_tools: URL answered 400: x does not support tools"},
		"a bad key":                  {[]string{`401 {"error": "bad key"}`}, "model_auth_failed: URL answered 401: bad key: set api_key"},
		"max_tokens refused":         {[]string{"400 Use 'max_completion_tokens' instead", says("ok")}, "|ok|[]"},
	} {
		c, _ := serve(t, `{"id": "m"}`, test.answers...)
		if got := ask(t, c, &Conversation{}); got != test.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, test.want)
		}
	}
}

func TestTheRequestSuitsEveryServer(t *testing.T) {
	c, requests := serve(t, `{"id": "only"}`, says("ok"))
	ask(t, c, &Conversation{Rounds: [][]Message{{{Role: "assistant", Calls: []Call{{ID: "a", Name: "read", Arguments: `{"cut`}}}}}})
	for _, want := range []string{`"model":"only"`, `"max_tokens":8192`, `"include_usage":true`, `"arguments":"{}"`, `"content":""`} {
		if !strings.Contains((*requests)[0], want) {
			t.Errorf("no %s in %s", want, (*requests)[0])
		}
	}
	if want := (Stats{Model: "only", Turns: 1, InputTokens: 7, OutputTokens: 3, AnswerBytes: 2}); c.Stats != want {
		t.Errorf("got %+v", c.Stats)
	}
	c, _ = serve(t, `{"id": "a"}, {"id": "b"}`, says("ok"))
	if got := ask(t, c, &Conversation{}); got != "model_not_chosen: URL lists 2 models (a, b): name one" {
		t.Error(got)
	}
}

func TestOldRoundsGoWholeWhenTheContextIsFull(t *testing.T) {
	for name, server := range map[string][]string{
		"Ollama, which would say nothing": {`{"id": "m", "owned_by": "unsloth"}`},
		"vLLM's listing":                  {`{"id": "m", "max_model_len": 4096}`},
		"vLLM's error":                    {`{"id": "m"}`, `400 {"message": "This model's maximum context length is 4096 tokens."}`},
		"llama.cpp's error":               {`{"id": "m"}`, `400 {"error": {"type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096}}`},
	} {
		c, requests := serve(t, server[0], append(server[1:], says("ok"))...)
		talk := &Conversation{}
		for _, id := range []string{"old", "middle", "new"} {
			talk.Rounds = append(
				talk.Rounds,
				[]Message{
					{Role: "assistant", Calls: []Call{{ID: id, Name: "read", Arguments: "{}"}}},
					{Role: "tool", CallID: id, Content: strings.Repeat("x", 4000)},
				},
			)
		}
		got := ask(t, c, talk)
		if last := (*requests)[len(*requests)-1]; got != "|ok|[]" || strings.Contains(last, `"old"`) || strings.Count(last, `"middle"`) != 2 ||
			!strings.Contains(last, "task") {
			t.Errorf("%s: got %s after %s", name, got, strings.ReplaceAll(last, "xxxx", ""))
		}
	}
	c, requests := serve(t, `{"id": "m", "max_model_len": 1000}`, says("ok"))
	if got := ask(
		t,
		c,
		&Conversation{Opening: []Message{{Content: strings.Repeat("x", 9000)}}},
	); !strings.HasPrefix(got, Overflow) ||
		len(*requests) > 0 {
		t.Errorf("a task that does not fit was sent: %s", got)
	}
}

func TestWhatProvidersNeedIsSentBack(t *testing.T) {
	const signature = `"extra_content":{"google":{"thought_signature":"s"}}`
	const details = `"reasoning_details":[{"data":"d"}]`
	call := calls(`"id": "a", "function": {"name": "read", "arguments": "{}"}, ` + signature)[0]
	c, requests := serve(t, `{"id": "m", "max_model_len": 9000}`, stream("stop", `"reasoning_content": "hm"`, details, call))
	talk := &Conversation{}
	ask(t, c, talk)
	reply, _ := c.Ask(t.Context(), talk)
	talk.Rounds = [][]Message{{{Role: "assistant", Calls: reply.Calls, Thoughts: reply.Thoughts}}}
	ask(t, c, talk)
	for _, want := range []string{signature, details, `"reasoning_content":"hm"`} {
		if !strings.Contains((*requests)[2], want) {
			t.Errorf("no %s in %s", want, (*requests)[2])
		}
	}
}

func TestASchemaHasAnObjectForItsRootAndIsInTheMessages(t *testing.T) {
	schema := map[string]any{"type": "array", "items": map[string]any{"$ref": "#"}}
	for _, answer := range []string{`{"value": [[]]}`, `[[]]`} {
		c, requests := serve(t, `{"id": "m"}`, says(answer))
		if got := ask(t, c, &Conversation{Schema: schema}); got != "|[[]]|[]" {
			t.Errorf("%s was read as %s", answer, got)
		}
		var sent struct {
			Messages []Message
			Format   struct {
				JSON struct{ Schema map[string]any } `json:"json_schema"`
			} `json:"response_format"`
		}
		_ = json.Unmarshal([]byte((*requests)[0]), &sent)
		if sent.Format.JSON.Schema["type"] != "object" || !strings.Contains(sent.Messages[0].Content, `"$ref": "#/properties/value"`) {
			t.Errorf("sent %s", (*requests)[0])
		}
	}
}

func TestToolsGoInWordsIfTheServerWouldDropThem(t *testing.T) {
	c, requests := serve(t, `{"id": "m", "meta": {"n_ctx": 8192}}`, says(`{"name": "read", "arguments": {}}`))
	round := []Message{{Role: "assistant", Calls: []Call{{ID: "a", Name: "read", Arguments: "{}"}}}, {Role: "tool", CallID: "a", Content: "text"}}
	if got := ask(t, c, &Conversation{Rounds: [][]Message{round}}); got != "||[{call00001 read {}}]" {
		t.Errorf("got %s", got)
	}
	sent := (*requests)[0]
	if !strings.Contains(sent, "<tools>") || !strings.Contains(sent, `The result of read:\ntext`) || strings.Contains(sent, "tool_calls") {
		t.Errorf("sent %s", sent)
	}
}

func TestACountThatIsTooLowShowsACut(t *testing.T) {
	talk := &Conversation{Opening: []Message{{Content: strings.Repeat("\tif err != nil { return fmt.Errorf(\"reading\") }\n", 500)}}}
	for _, c := range []struct {
		// ofLonger is what the server counts of a longer prompt, or 0 if it must not be asked.
		counted, ofLonger int64
		isCut             bool
	}{
		{0, 0, false},
		{7500, 0, false},
		{900, 0, true},
		{2050, 0, true},
		{4096, 4096, true},
		{8192, 8192, true},
		{8192, 8224, false},
		{8192, 40, false},
		{7000, 7000, true},
		{4321, 4321, true},
		{4321, 4353, false},
	} {
		answer := strings.Replace(says("ok"), `"prompt_tokens": 7`, fmt.Sprint(`"prompt_tokens": `, c.ofLonger), 1)
		client, requests := serve(t, "", answer)
		isCut, err := client.wasCut(t.Context(), talk, c.counted)
		if isCut != c.isCut || err != nil || (len(*requests) > 0) != (c.ofLonger > 0) {
			t.Errorf("%+v: got %v, %v, after %d requests", c, isCut, err, len(*requests))
		}
	}
}

func TestAQuotedEndOfReasoningHidesNothing(t *testing.T) {
	const content = "VERDICT: REVISE\n```\n</think>\n```"
	if reasoning, answer := splitThinking(content); reasoning != "" || answer != content {
		t.Errorf("got %q and %q", reasoning, answer)
	}
}

// Whatever a server streams, a reply can be sent back to it, and calls found in prose are of real tools.
func FuzzReply(f *testing.F) {
	f.Add(says("<think>hm</think>```json\n{}\n```"), `<tool_call>{"name": "read_file", "arguments": {"path": "a"}}</tool_call>`)
	f.Add(
		stream(
			"tool_calls",
			calls(`"index": 0, "id": "a", "function": {"name": "read_file", "arguments": "{"}`, `"index": 0, "function": {"arguments": "}"}`)...),
		"<function=read_file><parameter=path>a</parameter></function>",
	)
	f.Fuzz(func(t *testing.T, streamed, prose string) {
		c, arrived := New(Server{}, nil), &turn{byIndex: map[int]*partialCall{}}
		if c.read(
			&http.Response{Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: io.NopCloser(strings.NewReader(streamed))},
			arrived,
		) == nil {
			if _, err := json.Marshal(c.reply(arrived, &Conversation{Tools: tools}).Calls); err != nil {
				t.Fatal(err)
			}
		}
		for _, call := range recoverCalls(prose, tools) {
			if !slices.ContainsFunc(tools, func(tool Tool) bool { return tool.Name == call.Name }) {
				t.Fatalf("%q calls %q", prose, call.Name)
			}
		}
	})
}
