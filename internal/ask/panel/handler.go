// Package panel puts one question to several seats, each in a run of its own.
package panel

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner"
)

// Handler is who is asked: a seat, or executor:name.
type Handler struct {
	Name, Executor, Seat string
	Config               executor.Config

	asking executor.Asking
	// writesFiles is set if its executor can change a worktree.
	writesFiles bool
}

func usage(next, format string, args ...any) error {
	return problem.New(problem.Invalid, "usage", next, format, args...)
}

// ParseHandler reads what --handler was given.
func ParseHandler(r *runner.Runner, text string) (Handler, error) {
	seats := r.Settings.SeatExecutors()
	if seats[text] != "" {
		h := NewHandler(r, text, seats[text], "")
		h.Seat = text
		return h, nil
	}
	executorName, name, _ := strings.Cut(text, ":")
	if executorName == "" || name == "" {
		known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(seats)), ", "), "none")
		const next = "name a seat, or write executor:name such as pool:dora or model:qwen3"
		return Handler{}, problem.New(problem.Invalid, "unknown_handler", next, "there is no seat %q; the settings have %s", text, known)
	}
	return NewHandler(r, text, executorName, name), nil
}

// NewHandler returns the handler that asks one of an executor's models or agents, or the one of its settings for "".
func NewHandler(r *runner.Runner, name, executorName, which string) Handler {
	described, _ := r.Catalog.Describe(executorName) // Reading its contract says what is wrong with it.
	h := Handler{
		Name:        name,
		Executor:    executorName,
		Config:      executor.Config{},
		asking:      *cmp.Or(described.Asking, &executor.Asking{NameKey: "model", PromptKey: "prompt"}),
		writesFiles: !described.RunsNothing,
	}
	if which != "" {
		h.Config[h.asking.NameKey] = which
	}
	return h
}

var notPlain = lazy.Regexp(`[^a-z0-9]+`)

func (h Handler) slug() string {
	return fmt.Sprintf("%.40s", strings.Trim(notPlain.ReplaceAllString(strings.ToLower(h.Name), "-"), "-"))
}

const nodePrefix = "handler-"

func (h Handler) nodeID() string { return nodePrefix + h.slug() }

// isAlso reports two spellings of one model or agent, as far as the settings tell.
func (h Handler) isAlso(other Handler, settings *config.Settings) bool {
	ours := settings.Resolve(h.Executor, h.Seat).Config
	theirs := settings.Resolve(other.Executor, other.Seat).Config
	maps.Copy(ours, h.Config)
	maps.Copy(theirs, other.Config)
	key := h.asking.NameKey
	switch {
	case ours["model"] != nil && theirs["model"] != nil:
		return reflect.DeepEqual(ours["model"], theirs["model"])
	case ours[key] != nil:
		return h.Executor == other.Executor && reflect.DeepEqual(ours[key], theirs[key])
	}
	return h.Executor == other.Executor && reflect.DeepEqual(ours, theirs)
}
