package web

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/pkg/runner/store"
	"github.com/tau-run/tau-run/watchdog"
)

type overview struct {
	Runs   []view.Row       `json:"runs"`
	Total  int              `json:"total"`
	Alerts []watchdog.Alert `json:"alerts"`
}

func (s *Server) overview(*http.Request) (any, error) {
	rows, total, err := s.rows.List()
	if err != nil {
		return nil, err
	}
	alerts, err := s.service.Watchdog().Alerts()
	alerts = slices.DeleteFunc(alerts, func(a watchdog.Alert) bool { return !a.AcknowledgedAt.IsZero() })
	return overview{rows, total, alerts}, err
}

func (s *Server) answers(r *http.Request) (any, error) { return s.rows.Answers(r.PathValue("nonce")) }

// open reads the run that a request names, at the event that it names. A page asks about one run many times, so the last is kept.
func (s *Server) open(r *http.Request) (*view.Run, error) {
	dir, err := s.find(r.PathValue("run"))
	if err != nil {
		return nil, err
	}
	at, _ := strconv.Atoi(r.FormValue("at")) // Without one, it is the run as it is.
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

func (s *Server) graph(r *http.Request) (any, error) {
	run, err := s.open(r)
	if err != nil {
		return nil, err
	}
	return run.Graph(r.Context()), nil
}

func (s *Server) node(r *http.Request) (any, error) {
	run, err := s.open(r)
	if err != nil {
		return nil, err
	}
	item, err := strconv.Atoi(r.FormValue("item"))
	if err != nil {
		item = -1
	}
	return run.Node(r.PathValue("node"), item)
}

func (s *Server) file(r *http.Request) (any, error) {
	run, err := s.open(r)
	if err != nil {
		return nil, err
	}
	return run.File(r.FormValue("path"))
}
