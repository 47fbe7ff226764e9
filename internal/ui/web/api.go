package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"os"
	"path"
	"strconv"
	"time"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/pkg/runner/store"
	"github.com/tau-run/tau-run/watchdog"
)

// listPatience is how long the first page waits for the runs to be read. It then shows those that have been.
const listPatience = 100 * time.Millisecond

type overview struct {
	*view.Board
	Alerts []watchdog.Alert `json:"alerts"`
	// Rejected counts the entries that the inbox at Inbox could not start.
	Rejected int    `json:"rejected"`
	Inbox    string `json:"inbox"`
	// LastSweep is set if the watchdog has swept before, and has stopped.
	LastSweep time.Time `json:"stopped_after,omitzero"`
}

func number(r *http.Request, name string, otherwise int) int {
	if n, err := strconv.Atoi(r.FormValue(name)); err == nil {
		return n
	}
	return otherwise
}

func (s *Server) overview(r *http.Request) (any, error) {
	const cardsAtFirst = 20
	filter := view.Filter{
		Words: r.FormValue("q"),
		Need:  view.Need(r.FormValue("need")),
		Repo:  r.FormValue("repo"),
		Open:  r.URL.Query()["open"],
		Cards: max(number(r, "cards", 0), cardsAtFirst),
	}
	board, err := s.rows.Board(filter, listPatience)
	if err != nil {
		return nil, err
	}
	around, err := s.service.Surroundings()
	o := overview{Board: board, Alerts: []watchdog.Alert{}, Rejected: around.Inbox[inbox.Rejected], Inbox: string(s.service.Inbox)}
	for _, alert := range around.Watchdog.Alerts {
		if alert.AcknowledgedAt.IsZero() {
			o.Alerts = append(o.Alerts, alert)
		}
	}
	if last := around.Watchdog.LastSweep; last != nil && around.Watchdog.Stopped {
		o.LastSweep = last.SweptAt
	}
	return o, err
}

func (s *Server) panel(r *http.Request) (any, error) { return s.rows.Panel(r.PathValue("name")) }

// open reads the run that a request names, at the event that it names. A page asks about one run many times, so the last is kept.
func (s *Server) open(r *http.Request) (*view.Run, error) {
	dir, err := s.find(r.PathValue("run"))
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at := number(r, "at", 0) // Without one, it is the run as it is.
	key := fmt.Sprint(dir, " ", at, " ", store.Version(dir))
	if key == s.lastKey {
		return s.last, nil
	}
	run, err := view.Open(dir)
	if err != nil {
		return nil, err
	}
	run, err = run.At(at)
	if err != nil {
		return nil, err
	}
	s.last = run
	s.lastKey = key
	return run, nil
}

// about answers a request about one run. The run's state is only read, so requests need not wait for each other.
func (s *Server) about(answer func(*http.Request, *view.Run) (any, error)) http.Handler {
	return api(func(r *http.Request) (any, error) {
		run, err := s.open(r)
		if err != nil {
			return nil, err
		}
		return answer(r, run)
	})
}

func graph(r *http.Request, run *view.Run) (any, error) { return run.Graph(r.Context()), nil }

func node(r *http.Request, run *view.Run) (any, error) {
	return run.Node(r.PathValue("node"), number(r, "item", -1))
}

func change(r *http.Request, run *view.Run) (any, error) {
	query := view.ChangeQuery{Node: r.FormValue("node"), Attempt: number(r, "attempt", 0)}
	query.Whole = query.Node == ""
	if item := number(r, "item", -1); item >= 0 {
		query.Item = &item
	}
	return run.Reviewing(r.Context(), query, r.URL.Query()["unfold"])
}

func file(r *http.Request, run *view.Run) (any, error) {
	return run.Page(r.FormValue("path"), int64(number(r, "from", 0)), int64(number(r, "to", -1)))
}

func search(r *http.Request, run *view.Run) (any, error) {
	return run.Search(r.Context(), r.FormValue("path"), r.FormValue("q"))
}

// download gives a file as it is. A browser may show it in an img, and never as a page.
func (s *Server) download(w http.ResponseWriter, r *http.Request) {
	name := r.FormValue("path")
	run, err := s.open(r)
	var f *os.File
	if err == nil {
		f, err = run.OpenFile(name)
	}
	if err != nil {
		reply(w, nil, err)
		return
	}
	defer f.Close()
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	w.Header().Set("Content-Type", cmp.Or(view.ImageType(name), "application/octet-stream"))
	w.Header().Set("Content-Disposition", cmp.Or(mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}), "attachment"))
	http.ServeContent(w, r, "", time.Time{}, f)
}

func api(answer func(*http.Request) (any, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		value, err := answer(r)
		reply(w, value, err)
	})
}

func reply(w http.ResponseWriter, value any, err error) {
	status := http.StatusOK
	if err != nil {
		value = problem.Of(err)
		status = http.StatusNotFound
	}
	text, err := json.Marshal(value)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(text)
}
