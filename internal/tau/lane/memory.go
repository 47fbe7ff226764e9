package lane

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

const candidatesSchema = "tau.dag_route_memory_candidate_receipt.v1"

var validCollection = lazy.Regexp(`^[A-Za-z][\w-]{0,63}$`)

// Route is a move that held in one run, and how the runner knows.
type Route struct {
	Key       string `json:"_key"`
	DagID     string `json:"dag_id"`
	RunID     string `json:"run_id"`
	GoalHash  string `json:"goal_hash"`
	From      string `json:"from_node"`
	FromAgent string `json:"from_agent"`
	To        string `json:"to_node"`
	ToAgent   string `json:"to_agent"`
	Basis     string `json:"basis"`
	// Confidence is Tau's field. It is always 1, as nothing but a verified result becomes a route.
	Confidence int `json:"confidence"`
}

// basis says what, beyond its own word, stands behind a node's PASS.
func (s source) basis(n *engine.Node) string {
	switch {
	case n.Result == nil || n.Result.Status != engine.Pass:
		return ""
	case n.IsGate() && n.Decision != nil && n.Decision.Approved:
		return "approval"
	case !n.Works() || len(n.Tasks()) == 0 || len(n.FailedItems()) > 0:
		return ""
	case len(n.Checks) > 0:
		return "check"
	case slices.ContainsFunc(s.Nodes, func(judge *engine.Node) bool {
		return judge != n && judge.Reviewer != nil && judge.Reviewer.ReviewsNode == n.ID && judge.Result != nil && judge.Result.Status == engine.Pass
	}):
		return "reviewer_receipt"
	}
	return ""
}

func (s source) routes() []Route {
	routes := []Route{}
	for _, link := range s.Graph.Links {
		from := s.Node(link.From.ID)
		to := s.Node(link.To.ID)
		if !s.Took(link) || to.Result == nil || to.Result.Status != engine.Pass || !s.receipt.OK || len(s.negativeSignals()) > 0 {
			continue
		}
		if basis := s.basis(from); basis != "" {
			key := digest.Of(fmt.Appendln(nil, s.ID, s.Started, from.ID, to.ID)).Short(32)
			routes = append(routes, Route{key, s.Contract.ID, s.ID, s.Contract.Goal.Hash, from.ID, from.Agent, to.ID, to.Agent, basis, 1})
		}
	}
	return routes
}

func (r *Receipt) candidates(run *runner.Runner, dir string) ([]Route, error) {
	s, err := r.open(run, dir)
	if err != nil {
		return nil, err
	}
	routes := s.routes()
	r.refuse(len(s.negativeSignals()) > 0, "the run has negative signals: %v", s.negativeSignals())
	r.refuse(r.OK && len(routes) == 0, "no move rests on a check, an approval or a reviewer's receipt")
	r.Details["candidates"] = routes
	return routes, nil
}

// Candidates lists the routes of a run that may be remembered.
func Candidates(run *runner.Runner, dir string) (*Receipt, error) {
	r := newReceipt(candidatesSchema)
	routes, err := r.candidates(run, dir)
	r.Path = inRun(dir, "route-candidates.json")
	r.Summary = fmt.Sprintf("%d routes", len(routes))
	r.Next = []string{"lane", "memory-sync"}
	r.NextTakesPath = true
	return r, err
}

// Sync says where routes go. Without a URL they stay in the home.
type Sync struct {
	URL, Collection string
	Apply           bool
}

// Run takes the routes from the run again, so that an edit to the candidates adds none.
func (to Sync) Run(ctx context.Context, run *runner.Runner, candidates string) (*Receipt, error) {
	if !validCollection.MatchString(to.Collection) {
		return nil, problem.New(problem.Invalid, "usage", "use letters, digits, - and _", "%q cannot name a collection", to.Collection)
	}
	r, _, err := follow(run.Store, "tau.dag_route_memory_sync_receipt.v1", candidates, candidatesSchema)
	var routes []Route
	if err == nil && r.OK {
		routes, err = r.candidates(run, r.runDir())
	}
	if err != nil {
		return nil, err
	}
	r.Path = filepath.Join(filepath.Dir(candidates), "route-sync.json")
	r.Details["collection"] = to.Collection
	r.Details["service"] = to.URL != ""
	switch {
	case !r.OK:
	case !to.Apply:
		r.Status = "DRY_RUN"
		r.Summary = fmt.Sprintf("%d routes would go to %s; --apply stores them", len(routes), to.Collection)
	default:
		var back []Route
		if to.URL != "" {
			back, err = to.upsert(ctx, routes)
		}
		if err == nil && (to.URL == "" || holdsAll(back, routes)) {
			back, err = keepRoutes(run.Home, to.Collection, routes)
		}
		r.Status = "SYNCED"
		r.Summary = fmt.Sprintf("%d routes are in %s, and were read back", len(routes), to.Collection)
		r.Details["read_back"] = back
		r.refuse(err != nil, "%v", err)
		r.refuse(err == nil && !holdsAll(back, routes), "reading back does not give what was written")
	}
	return r, nil
}

func holdsAll(back, routes []Route) bool {
	found := map[Route]bool{}
	for _, route := range back {
		found[route] = true
	}
	return !slices.ContainsFunc(routes, func(route Route) bool { return !found[route] })
}

func (to Sync) upsert(ctx context.Context, routes []Route) ([]Route, error) {
	var keys []string
	for _, route := range routes {
		keys = append(keys, route.Key)
	}
	var back struct{ Documents []Route }
	err := to.post(ctx, "/upsert", map[string]any{"collection": to.Collection, "documents": routes}, new(any))
	if err == nil {
		err = to.post(ctx, "/recall/by-keys", map[string]any{"collection": to.Collection, "keys": keys}, &back)
	}
	return back.Documents, err
}

func (to Sync) post(ctx context.Context, path string, body, into any) error {
	token := os.Getenv("TAU_MEMORY_AUTH_TOKEN")
	payload, _ := json.Marshal(body)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(to.URL, "/")+path, bytes.NewReader(payload))
	if err != nil || token == "" {
		return errors.New("a service needs a whole URL, and TAU_MEMORY_AUTH_TOKEN")
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s gave %s", path, response.Status)
	}
	return json.NewDecoder(io.LimitReader(response.Body, 64<<20)).Decode(into)
}

func storeOf(h home.Home, dagID string) string {
	return h.Path("route-memory", digest.Of([]byte(dagID)).Short(16))
}

// keepRoutes keeps one file for each run and collection, so that syncing again changes nothing.
func keepRoutes(h home.Home, collection string, routes []Route) ([]Route, error) {
	dir := storeOf(h, routes[0].DagID)
	err := durable.PutJSON(filepath.Join(dir, collection+"."+routes[0].RunID+".json"), routes)
	return stored(h, routes[0].DagID), err
}

func stored(h home.Home, dagID string) (all []Route) {
	entries, _ := os.ReadDir(storeOf(h, dagID))
	for _, entry := range entries {
		var routes []Route
		if text, err := os.ReadFile(filepath.Join(storeOf(h, dagID), entry.Name())); err == nil && json.Unmarshal(text, &routes) == nil {
			all = append(all, routes...)
		}
	}
	return all
}

// Advice says which of a contract's moves have held before. It changes no run.
func Advice(h home.Home, dagID string) (advice []string) {
	runs := map[string]map[string]bool{}
	for _, route := range stored(h, dagID) {
		move := fmt.Sprintf("%s -> %s, by %s,", route.From, route.To, strings.ReplaceAll(route.Basis, "_", " "))
		if runs[move] == nil {
			runs[move] = map[string]bool{}
		}
		runs[move][route.Key] = true
	}
	for move, keys := range runs {
		advice = append(advice, fmt.Sprintf("%s has held in %d of the remembered runs", move, len(keys)))
	}
	slices.Sort(advice)
	return advice
}
