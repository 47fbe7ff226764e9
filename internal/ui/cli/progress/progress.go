// Package progress shows runs as they go: live on a terminal, and as plain lines elsewhere.
package progress

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

const (
	redrawEvery = 100 * time.Millisecond
	mostRows    = 10
)

var (
	spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	colours = map[engine.Status]int{
		engine.Pass:        32,
		engine.Fail:        31,
		engine.Blocked:     31,
		engine.Revise:      33,
		engine.Waiting:     33,
		engine.Interrupted: 33,
	}
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// Paint colours text by a status, if f is a terminal and NO_COLOR is not set.
func Paint(f *os.File, status engine.Status, text string) string {
	if colours[status] == 0 || os.Getenv("NO_COLOR") != "" || !isTerminal(f) {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", colours[status], text)
}

// Line makes text from a node safe and short enough for one line.
func Line(text string) string {
	return fmt.Sprintf("%.300s", logs.Printable(strings.Join(strings.Fields(text), " ")))
}

// Display writes to stderr. It is safe for concurrent use, and only Clear waits for the terminal.
type Display struct {
	// ManyRuns puts the run's id, or its row, on every line.
	ManyRuns bool

	out     stream
	mu      sync.Mutex
	running []row
	drawn   int
	ticking bool
}

type row struct {
	key, name, note string
	since           time.Time
}

// Observe takes a runner's updates.
func (d *Display) Observe(u runner.Update) {
	d.mu.Lock()
	defer d.mu.Unlock()
	name := u.Task
	key := u.RunID + " " + u.Task
	live := isTerminal(os.Stderr)
	if d.ManyRuns {
		name = key
	}
	if d.ManyRuns && u.Row != nil {
		name = fmt.Sprintf("[%s] %s", Line(cmp.Or(u.Row.ID, fmt.Sprint("row ", u.Row.Number))), u.Task)
	}
	if u.Attempt > 1 {
		name += fmt.Sprintf(" (attempt %d)", u.Attempt)
	}
	i := slices.IndexFunc(d.running, func(r row) bool { return r.key == key })
	switch {
	case u.Task == "":
		d.print(join("run "+u.RunID, u.Summary))
	case u.Status != engine.Running:
		if i >= 0 {
			d.running = slices.Delete(d.running, i, i+1)
		}
		d.print(
			join(
				fmt.Sprintf("%s %s in %s", Paint(os.Stderr, u.Status, fmt.Sprintf("%-7s", u.Status)), name, u.Elapsed.Round(time.Millisecond)),
				u.Summary,
			),
		)
	case !live && u.Summary == "":
		d.print("start   " + name)
	case !live:
		d.print(join("        "+name, u.Summary))
	case i >= 0:
		d.running[i].note = u.Summary
	default:
		d.running = append(d.running, row{key, name, u.Summary, time.Now()})
		if !d.ticking {
			d.ticking = true
			go d.tick()
		}
	}
}

func join(head, note string) string {
	if note == "" {
		return head
	}
	return head + ": " + Line(note)
}

// Println writes a line above the live rows.
func (d *Display) Println(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.print(line)
}

func (d *Display) print(line string) {
	d.out.write(d.erase() + line + "\n")
}

func (d *Display) erase() (codes string) {
	if d.drawn > 0 {
		codes = fmt.Sprintf("\x1b[%dA\r\x1b[J", d.drawn)
	}
	d.drawn = 0
	return codes
}

// Clear removes the live rows and waits for all to be written, before something else is printed.
func (d *Display) Clear() {
	d.mu.Lock()
	d.running = nil
	d.out.write(d.erase())
	d.mu.Unlock()
	d.out.flush()
}

func (d *Display) tick() {
	for frame := 0; d.draw(frame); frame++ {
		time.Sleep(redrawEvery)
	}
}

func (d *Display) draw(frame int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.out.isBehind() {
		return true
	}
	columns, lines, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || columns == 0 {
		columns = 80
		lines = 24
	}
	screen := d.erase()
	shown := min(len(d.running), mostRows, max(lines-2, 1))
	for _, r := range d.running[:shown] {
		text := join(fmt.Sprintf("%c %s %s", spinner[frame%len(spinner)], r.name, time.Since(r.since).Round(time.Second)), r.note)
		screen += fit(text, columns-1) + "\n"
	}
	d.drawn = shown
	if len(d.running) > shown {
		screen += fmt.Sprintf("  and %d more\n", len(d.running)-shown)
		d.drawn++
	}
	d.out.write(screen)
	d.ticking = len(d.running) > 0
	return d.ticking
}

// fit cuts text so that it does not wrap, which would throw off the count of rows to erase.
func fit(text string, columns int) string {
	for i, r := range text {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns--
		}
		columns--
		if columns < 0 {
			return text[:i]
		}
	}
	return text
}
