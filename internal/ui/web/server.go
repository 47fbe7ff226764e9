// Package web serves a read-only page that shows runs, from their journals.
package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/journal"
)

// bundle is built from page/ by `npm run build`.
//
//go:embed bundle
var bundle embed.FS

// Capabilities is what `view --capabilities` prints.
var Capabilities = map[string]any{
	"schema":             "tau.dag_viewer_capabilities.v1",
	"renderer":           "react-flow",
	"source":             "journal",
	"read_only":          true,
	"methods":            []string{http.MethodGet},
	"loopback_only":      true,
	"token_required":     true,
	"live_updates":       true,
	"replay":             true,
	"external_resources": false,
}

// Server is a viewer on a loopback port.
type Server struct {
	service  *app.Service
	listener net.Listener
	token    string
	// included has the run that was named by its folder, which may be in no home.
	included map[string]string

	rows *view.Rows

	mu      sync.Mutex
	last    *view.Run
	lastKey string
}

// Listen takes the port. Nothing is served before Serve.
func Listen(service *app.Service, port int) (*Server, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	return &Server{
		service:  service,
		listener: listener,
		token:    strings.ToLower(rand.Text()),
		included: map[string]string{},
		rows:     &view.Rows{Store: service.Runner.Store},
	}, err
}

// URL holds the token, without which nothing is served.
func (s *Server) URL() string { return fmt.Sprintf("http://%s/%s/", s.listener.Addr(), s.token) }

// Include serves a run's folder, and returns the name that it has here.
func (s *Server) Include(dir string) string {
	name := filepath.Base(dir)
	if listed, _ := s.find(name); listed != "" && listed != dir {
		name += "~"
	}
	s.included[name] = dir
	return name
}

func (s *Server) find(name string) (string, error) {
	dir := s.included[name]
	if dir == "" && filepath.IsLocal(name) && filepath.Base(name) == name {
		if listed, current := s.service.Runner.Store.Dir(name); current {
			dir = listed
		}
	}
	if _, err := os.Stat(filepath.Join(dir, journal.Name)); err != nil || dir == "" {
		return "", problem.New(problem.Invalid, "run_not_found", "tau-run status", "there is no run %q", name)
	}
	return dir, nil
}

// Serve returns when ctx ends or, if idle is set, once no request has come for that long.
func (s *Server) Serve(ctx context.Context, idle time.Duration) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	seen := func() {}
	if idle > 0 {
		timer := time.AfterFunc(idle, stop)
		seen = func() { timer.Reset(idle) }
	}
	static, _ := fs.Sub(bundle, "bundle")
	routes := http.NewServeMux()
	routes.Handle("/", http.FileServerFS(static))
	routes.Handle("/api/overview", api(s.overview))
	routes.Handle("/api/panels/{name}", api(s.panel))
	routes.Handle("/api/runs/{run}", s.about(graph))
	routes.Handle("/api/runs/{run}/nodes/{node}", s.about(node))
	routes.Handle("/api/runs/{run}/change", s.about(change))
	routes.Handle("/api/runs/{run}/file", s.about(file))
	routes.Handle("/api/runs/{run}/search", s.about(search))
	routes.HandleFunc("/api/runs/{run}/download", s.download)
	server := &http.Server{Handler: s.guarded(routes, seen), ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) guarded(routes http.Handler, seen func()) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(
			"Content-Security-Policy",
			"default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
		)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		// Any port will do, so that it can be forwarded. A name that a stranger points at loopback will not.
		host, _, _ := strings.Cut(r.Host, ":")
		token, _, closed := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case host != "127.0.0.1" && host != "localhost" || subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1 || !closed:
			http.Error(w, "Open the whole address that tau-run view printed.", http.StatusForbidden)
		case r.Method != http.MethodGet:
			w.Header().Set("Allow", http.MethodGet)
			http.Error(w, "The viewer only reads.", http.StatusMethodNotAllowed)
		default:
			seen()
			http.StripPrefix("/"+s.token, routes).ServeHTTP(w, r)
		}
	})
}
