package tui

import (
	"cmp"
	"strings"
	"sync"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// mostLogLines is how much of the end of a run's logs is kept.
const mostLogLines = 20_000

// The tabs of a run.
const (
	summaryTab = iota
	diffTab
	logTab
)

var tabNames = []string{"1 Summary", "2 Diff", "3 Log"}

// snapshot is a run at one moment. All that is shown, and all that a key acts on, comes from one.
type snapshot struct {
	version string
	run     *view.Run
	graph   view.Graph
	change  *view.Reviewing
	diff    []string
}

// runScreen is one run.
type runScreen struct {
	*model
	dir     string
	logs    *view.Logs
	polling sync.Mutex

	shown *snapshot
	// seen is what waited for a decision when the person last had their attention drawn to it.
	seen []view.Pending
	log  []string
	// lastLog is the path of the log that was added to last.
	lastLog string

	tab    int
	places [3]scroller
}

func (m *model) openRun(name string) tea.Cmd {
	dir, _ := m.service.Runner.Store.Dir(name)
	s := &runScreen{model: m, dir: dir, logs: &view.Logs{Dir: dir}}
	s.places[logTab].follows = true
	return m.open(s)
}

func (s *runScreen) refresh() tea.Cmd {
	was := s.shown
	return func() tea.Msg {
		now, err := s.read(was)
		var chunks []view.Chunk
		if err == nil && (was == nil || now.run != was.run || now.graph.Receipt.Status == engine.Running) {
			s.polling.Lock()
			chunks, err = s.logs.Poll()
			s.polling.Unlock()
		}
		return update(func() tea.Cmd {
			s.fail(err)
			if s.shown == nil && now != nil {
				s.seen = now.graph.Pending
			}
			s.shown = cmp.Or(now, s.shown)
			s.addLogs(chunks)
			return nil
		})
	}
}

// read asks git each time what has become of the change, and reads the rest only if the journal has grown.
func (s *runScreen) read(was *snapshot) (*snapshot, error) {
	version := store.Version(s.dir)
	if was != nil && was.version == version {
		now := *was
		now.graph = now.run.Graph(s.ctx)
		return &now, nil
	}
	run, err := view.Open(s.dir)
	if err != nil {
		return nil, err
	}
	now := &snapshot{version: version, run: run, graph: run.Graph(s.ctx)}
	if now.change, err = run.Reviewing(s.ctx, view.ChangeQuery{}, nil); err != nil {
		now.change = &view.Reviewing{Reason: "its change cannot be shown: " + err.Error()}
	}
	now.diff = diffLines(now.change)
	return now, nil
}

func (s *runScreen) addLogs(chunks []view.Chunk) {
	for _, chunk := range chunks {
		if chunk.Path != s.lastLog {
			s.lastLog = chunk.Path
			s.log = append(s.log, strong.Render("==> "+oneLine(chunk.Path)), "")
		}
		lines := strings.Split(clean(chunk.Text), "\n")
		s.log[len(s.log)-1] += lines[0]
		s.log = append(s.log, lines[1:]...)
	}
	s.log = s.log[max(len(s.log)-mostLogLines, 0):]
}

func (s *runScreen) keys() []string {
	keys := []string{"1/2/3 tabs", "j/k scroll"}
	for _, a := range s.actions() {
		keys = append(keys, a.key+" "+a.name)
	}
	return keys
}

func (s *runScreen) key(name string) tea.Cmd {
	switch name {
	case "1", "2", "3":
		s.tab = int(name[0] - '1')
	case "tab":
		s.tab = (s.tab + 1) % len(tabNames)
	}
	for _, a := range s.actions() {
		if a.key == name {
			return a.do()
		}
	}
	s.places[s.tab].key(name)
	return nil
}

func (s *runScreen) draw(height int) []string {
	if s.shown == nil {
		return []string{dim.Render("reading…")}
	}
	r := s.shown.run.Receipt
	tabs := ""
	for i, name := range tabNames {
		if i == s.tab {
			tabs += strong.Render("["+name+"]") + " "
		} else {
			tabs += dim.Render(" "+name+" ") + " "
		}
	}
	head := []string{
		styleOf(r.Status).Render(string(r.Status)) + " " + strong.Render(oneLine(cmp.Or(r.Goal, r.DagID))),
		tabs + dim.Render(oneLine(r.RunID)),
	}
	lines := s.log
	switch s.tab {
	case summaryTab:
		lines = s.summary()
	case diffTab:
		lines = s.shown.diff
	}
	// Only the lines in sight are wrapped, so the place counts whole lines.
	var wrapped []string
	for _, line := range s.places[s.tab].show(lines, height-len(head)) {
		wrapped = append(wrapped, strings.Split(ansi.Hardwrap(line, max(s.width, 10), true), "\n")...)
	}
	if s.places[s.tab].follows {
		wrapped = wrapped[max(len(wrapped)-max(height-len(head), 0), 0):]
	}
	return append(head, wrapped...)
}
