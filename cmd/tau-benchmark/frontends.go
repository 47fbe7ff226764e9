package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Each front end is started afresh, and its first answer is timed. Later ones come from what it has kept.

type toolCall struct{ tool, arguments string }

var toolCalls = []toolCall{
	{"validate", `{"path": "` + wideRun + `.hcl"}`},
	{"plan", `{"path": "` + wideRun + `.hcl"}`},
	{"status", `{}`},
	{"status", `{"search": "nothing"}`},
	{"status", `{"run": "` + testedRun + `"}`},
	{"diff", `{"run": "` + longRun + `"}`},
	{"logs", `{"run": "` + testedRun + `"}`},
	{"verify", `{"run": "` + testedRun + `"}`},
}

func (call toolCall) measure(b bench) float64 {
	ctx := context.Background()
	client := mcp.NewClient(&mcp.Implementation{Name: "benchmark"}, nil)
	session := must(client.Connect(ctx, &mcp.CommandTransport{Command: b.command("tau-run", "mcp")}, nil))
	defer func() { _ = session.Close() }()
	return timed(func() {
		result := must(session.CallTool(ctx, &mcp.CallToolParams{Name: call.tool, Arguments: json.RawMessage(call.arguments)}))
		if result.IsError {
			log.Panicf("%v has failed: %s", call, must(json.Marshal(result)))
		}
	})
}

// viewerRequest asks for a path under the API of a run, or for the first page's if there is no run.
type viewerRequest struct{ title, run, path string }

const testLog = "nodes/edit/1/checks/tests.after.log"

var viewerRequests = []viewerRequest{
	{"the first page", "", ""},
	{"a run's graph", testedRun, ""},
	{"a node with its tests", testedRun, "/nodes/edit"},
	{"a change among many files", wideRun, "/change"},
	{"a long change", longRun, "/change"},
	{"a page of a log", testedRun, "/file?path=" + testLog},
	{"a search of a log", testedRun, "/search?q=case+9&path=" + testLog},
	{"a whole log", testedRun, "/download?path=" + testLog},
}

func (request viewerRequest) measure(b bench) float64 {
	viewer := b.command("tau-run", "view", "--json")
	printed := must(viewer.StdoutPipe())
	check(viewer.Start())
	defer func() {
		_ = viewer.Process.Signal(os.Interrupt)
		_ = viewer.Wait()
	}()
	var started struct{ URL string }
	check(json.NewDecoder(printed).Decode(&started))
	address := started.URL + "api/overview"
	if request.run != "" {
		run := must(filepath.Glob(b.path("home/runs/" + request.run + "-*")))[0]
		address = started.URL + "api/runs/" + filepath.Base(run) + request.path
	}
	return timed(func() {
		response, err := http.Get(address)
		check(err)
		defer func() { _ = response.Body.Close() }()
		must(io.Copy(io.Discard, response.Body))
		if response.StatusCode != http.StatusOK {
			log.Panicf("%s gave %s", address, response.Status)
		}
	})
}

// screen is reached by keys from the list, and has been drawn once it shows a text. Without keys, the program's start is timed.
type screen struct {
	title string
	keys  []string
	shows string
}

// The list starts with the latest change, which is the long one.
var screens = []screen{
	{"start, and the list", nil, longRun + "-"},
	{"a run", []string{"Enter"}, "Steps"},
	{"a long diff", []string{"Enter", "2"}, "len(os.Args)"},
}

func (s screen) measure(b bench) float64 {
	tmux := func(args ...string) string {
		return string(must(b.command(append([]string{"tmux", "-S", b.path("tmux")}, args...)...).Output()))
	}
	await := func(text string) {
		for giveUp := time.Now().Add(time.Minute); !strings.Contains(tmux("capture-pane", "-p", "-t", "ui"), text); {
			if time.Now().After(giveUp) {
				log.Panicf("the screen lacks %q:\n%s", text, tmux("capture-pane", "-p", "-t", "ui"))
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
	_ = os.Remove(b.path("tmux")) // The last server may still be going down.
	tmux("new-session", "-d", "-s", "idle", "cat")
	defer tmux("kill-server")
	toList := timed(func() {
		tmux("new-session", "-d", "-s", "ui", "-x", "120", "-y", "40", "tau-run", "ui")
		await(screens[0].shows)
	})
	if s.keys == nil {
		return toList
	}
	return timed(func() {
		tmux(append([]string{"send-keys", "-t", "ui"}, s.keys...)...)
		await(s.shows)
	})
}
