package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/google/renameio/v2"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tau-run/tau-run/internal/base/githubapi"
)

type hubIssue struct {
	githubapi.Item
	Head     string           `json:"head,omitempty"`
	Comments []githubapi.Item `json:"comment_list"`
	Events   []map[string]any `json:"events"`
	Deleted  bool             `json:"deleted,omitempty"`
	// Locked refuses every write.
	Locked bool `json:"locked,omitempty"`
}

// hub is a stand-in for GitHub with one repository, acme/app, whose branches are those of a real bare one.
type hub struct {
	Issues []*hubIssue `json:"issues"`
	Writes int         `json:"writes"`

	maintainer

	work string
}

type hubRequest struct {
	*http.Request
	issue *hubIssue
	sent  struct {
		Title, Body, State, Head, Base string
		Labels                         []string
	}
}

func (i *hubIssue) label(names []string) {
	for _, name := range slices.DeleteFunc(names, i.Has) {
		i.Labels = append(i.Labels, githubapi.Named{Name: name})
		i.Events = append(
			i.Events,
			map[string]any{
				"event":      "labeled",
				"actor":      map[string]string{"login": "bot"},
				"label":      map[string]string{"name": name},
				"created_at": time.Now(),
			},
		)
	}
}

func (h *hub) routes() map[string]func(hubRequest) any {
	create := func(r hubRequest) any {
		n := len(h.Issues) + 1
		issue := &hubIssue{
			Item: githubapi.Item{
				Number: n,
				Title:  r.sent.Title,
				Body:   r.sent.Body,
				State:  "open",
				URL:    fmt.Sprint("https://github.example/acme/app/", n),
			},
			Head: r.sent.Head,
		}
		issue.Base.Ref = r.sent.Base
		issue.label(r.sent.Labels)
		if issue.Head != "" {
			issue.PullRequest = struct{}{}
		}
		h.Issues = append(h.Issues, issue)
		return issue
	}
	list := func(r hubRequest) any {
		return slices.DeleteFunc(slices.Clone(h.Issues), func(i *hubIssue) bool {
			label, head := r.FormValue("labels"), r.FormValue("head")
			lacksLabel := label != "" && !i.Has(label)
			hasOtherHead := head != "" && head != "acme:"+i.Head
			return i.Deleted || lacksLabel || hasOtherHead || r.FormValue("state") == "open" && i.State != "open"
		})
	}
	issue := func(r hubRequest) any { return r.issue }
	return map[string]func(hubRequest) any{
		"GET ":         func(hubRequest) any { return map[string]any{"full_name": "acme/app", "default_branch": "main"} },
		"POST /issues": create, "POST /pulls": create, "GET /issues": list, "GET /pulls": list, "GET /issues/{n}": issue, "GET /pulls/{n}": issue,
		"PATCH /issues/{n}": func(r hubRequest) any {
			r.issue.State = r.sent.State
			r.issue.StateReason = "completed"
			return r.issue
		},
		"POST /issues/{n}/labels": func(r hubRequest) any {
			r.issue.label(r.sent.Labels)
			return r.issue.Labels
		},
		"DELETE /issues/{n}/labels/{name}": func(r hubRequest) any {
			if !r.issue.Has(r.PathValue("name")) {
				return nil
			}
			r.issue.Labels = slices.DeleteFunc(r.issue.Labels, func(l githubapi.Named) bool {
				return l.Name == r.PathValue("name")
			})
			return r.issue
		},
		"POST /issues/{n}/comments": func(r hubRequest) any {
			comment := githubapi.Item{ID: int64(r.issue.Number*1000 + len(r.issue.Comments)), Body: r.sent.Body}
			r.issue.Comments, r.issue.UpdatedAt = append(r.issue.Comments, comment), time.Now()
			return comment
		},
		"GET /issues/{a}/{b}": func(r hubRequest) any {
			if id, _ := strconv.Atoi(r.PathValue("b")); r.PathValue("a") == "comments" {
				return h.Issues[id/1000-1].Comments[id%1000]
			}
			n, _ := strconv.Atoi(r.PathValue("a"))
			return map[string]any{"comments": append([]githubapi.Item{}, h.Issues[n-1].Comments...), "events": append([]map[string]any{}, h.Issues[n-1].Events...)}[r.PathValue("b")]
		},
		"GET /git/ref/{ref...}": func(r hubRequest) any {
			if commit, err := exec.Command(
				"git",
				"-C",
				h.work+"/acme/app.git",
				"rev-parse",
				"--verify",
				"refs/"+r.PathValue("ref"),
			).Output(); err == nil {
				return map[string]any{"object": map[string]string{"sha": strings.TrimSpace(string(commit))}}
			}
			return nil
		},
	}
}

// once reports whether a script has left a file to ask for a fault, and removes it.
func (h *hub) once(name string) bool { return os.Remove(filepath.Join(h.work, name)) == nil }

func (h *hub) save() {
	text, _ := json.Marshal(h)
	_ = renameio.WriteFile(h.work+"/github.json", text, 0o600, renameio.WithTempDir(h.work))
}

// answer returns whether to leave the client waiting for it.
func (h *hub) answer(w http.ResponseWriter, r *http.Request, do func(hubRequest) any) (hang bool) {
	request := hubRequest{Request: r}
	_ = json.NewDecoder(r.Body).Decode(&request.sent)
	n, _ := strconv.Atoi(r.PathValue("n"))
	writes := r.Method != http.MethodGet
	h.meanwhile(request)
	switch {
	case r.Header.Get("Authorization") != "Bearer hub-token-1234" || r.Header.Get("User-Agent") == "":
		http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
		return false
	case writes && h.once("limit"):
		w.Header().Set("Retry-After", "1")
		http.Error(w, `{"message": "You have exceeded a secondary rate limit"}`, http.StatusForbidden)
		return false
	case writes && h.once("throttle"):
		http.Error(w, `{"message": "Validation Failed", "errors": [{"code": "abuse"}]}`, http.StatusUnprocessableEntity)
		return false
	case utf8.RuneCountInString(request.sent.Body) > 65_536:
		http.Error(w, `{"message": "Validation Failed", "errors": [{"code": "custom"}]}`, http.StatusUnprocessableEntity)
		return false
	case n > 0 && n <= len(h.Issues) && h.Issues[n-1].Deleted:
		http.Error(w, `{"message": "This issue was deleted"}`, http.StatusGone)
		return false
	case n > 0 && n <= len(h.Issues) && h.Issues[n-1].Locked && writes:
		http.Error(w, `{"message": "Issue is locked"}`, http.StatusForbidden)
		return false
	case n > len(h.Issues):
		http.NotFound(w, r)
		return false
	case n > 0:
		request.issue = h.Issues[n-1]
	}
	if writes {
		h.Writes++
	}
	text, _ := json.Marshal(do(request))
	h.save()
	var items []json.RawMessage
	if page, _ := strconv.Atoi(r.FormValue("page")); !writes && json.Unmarshal(text, &items) == nil && len(items) > 0 {
		if query := r.URL.Query(); len(items) > 2*page+2 {
			query.Set("page", strconv.Itoa(page+1))
			w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, query.Encode()))
		}
		text, _ = json.Marshal(items[2*page : min(2*page+2, len(items))])
	}
	switch posted := r.Method == http.MethodPost && request.sent.Body != ""; {
	case string(text) == "null":
		http.NotFound(w, r)
	case posted && h.once("hang"):
		return true
	case posted && h.once("fail"):
		w.WriteHeader(http.StatusBadGateway)
	default:
		_, _ = w.Write(text)
	}
	return false
}

// githubServer ISSUES serves $GITHUB_URL as an Enterprise server does, with pages of two. Its state is in github.json. A file named
// limit or throttle refuses the next write; hang and fail take the next post, and then give no answer or a 502.
func githubServer(ts *testscript.TestScript, _ bool, args []string) {
	h := &hub{work: ts.Getenv("WORK")}
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &h.Issues))
	ts.Check(ts.Exec("git", "init", "-q", "--bare", h.work+"/acme/app.git"))
	h.save()
	var mu sync.Mutex
	mux := http.NewServeMux()
	for pattern, do := range h.routes() {
		mux.HandleFunc(strings.Replace(pattern, " ", " /api/v3/repos/acme/app", 1), func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			hang := h.answer(w, r, do)
			mu.Unlock()
			if hang {
				<-r.Context().Done()
			}
		})
	}
	server := httptest.NewServer(mux)
	ts.Defer(server.Close)
	ts.Setenv("GITHUB_URL", server.URL+"/api/v3")
	ts.Setenv("GH_TOKEN", "hub-token-1234")
}

// memoryServer stands in for a Memory service as $MEMORY_URL. It forgets what it is told in the collection "lossy".
func memoryServer(ts *testscript.TestScript, _ bool, _ []string) {
	var kept sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var sent struct {
			Collection string
			Documents  []any
		}
		_ = json.NewDecoder(r.Body).Decode(&sent)
		if r.Header.Get("Authorization") != "Bearer memory-token" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.URL.Path == "/upsert" && sent.Collection != "lossy" {
			kept.Store(sent.Collection, sent.Documents)
		}
		documents, _ := kept.Load(sent.Collection)
		_ = json.NewEncoder(w).Encode(map[string]any{"documents": documents})
	}))
	ts.Defer(server.Close)
	ts.Setenv("MEMORY_URL", server.URL)
}
