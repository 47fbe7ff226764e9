package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// BenchmarkViewer times each page from a viewer's start until it shows what a person came for, in a home with a batch of 10,000 runs.
func BenchmarkViewer(b *testing.B) {
	w := newWorkspace(b)
	w.write("config.hcl", `sandbox = "off"`)
	row := w.write("row.yaml", "dag_id: row\ngoal: {summary: x}\nvariables: [{name: n}]\nnodes: [{id: a, run: 'true'}]")
	for _, count := range []int{1000, 9000} {
		var rows strings.Builder
		for n := range count {
			fmt.Fprintf(&rows, "{\"n\": %d}\n", n)
		}
		batch := w.command("run", row, "--each", w.write("rows.jsonl", rows.String()), "--jobs", "2")
		started := time.Now()
		if err := batch.Run(); err != nil {
			b.Fatal(err)
		}
		fmt.Printf("%d rows: %v, and %d MiB at most\n", count, time.Since(started), batch.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10)
	}

	graph := "dag_id: graph\ngoal: {summary: x}\nnodes:\n- {id: n0, run: 'true'}\n"
	for n := 1; n < 1000; n++ {
		graph += fmt.Sprintf("- {id: n%d, run: 'true', depends_on: [n%d]}\n", n, n/2)
	}
	w.write("app/README", "")
	w.inApp("init", "-q", "-b", "main")
	w.inApp("add", ".")
	w.inApp("commit", "-qm", "first")
	const diff = `dag_id: diff
goal: {summary: x}
target: {path: app}
nodes: [{id: a, mutates: true, run: "seq -f 'var v%g = len(os.Args) + 1' 5000 >long.go"}]`
	pages := []struct{ name, address, shows string }{
		{"first page", "", ".row"},
		{"all runs read", "", "main:has(.row):not(:has([data-qid=unread]))"},
		{"diff", "#/run/" + w.receipt(0, "run", w.write("diff.yaml", diff)).RunID, ".diff-line"},
		{"graph", "#/run/" + w.receipt(0, "run", w.write("graph.yaml", graph)).RunID, ".step"},
	}
	browser, closeBrowser := newBrowser()
	defer closeBrowser()
	if err := chromedp.Do(browser, chromedp.EmulateViewport(1280, 800)); err != nil {
		b.Fatal(err)
	}
	for _, page := range pages {
		b.Run(page.name, func(b *testing.B) {
			for b.Loop() {
				showOnce(browser, b, w, page.address, page.shows)
			}
		})
	}
}

func showOnce(browser context.Context, b *testing.B, w workspace, address, selector string) {
	viewer := w.command("view", "--json")
	printed, _ := viewer.StdoutPipe()
	var started struct{ URL string }
	if err := errors.Join(viewer.Start(), json.NewDecoder(printed).Decode(&started)); err != nil {
		b.Fatal(err)
	}
	if err := chromedp.Do(browser, chromedp.Navigate(started.URL+address)); err != nil {
		b.Fatal(err)
	}
	waitFor(b, selector, func() bool {
		shows, _ := chromedp.Run(browser, chromedp.Evaluate[bool](fmt.Sprintf("document.querySelector(%q) !== null", selector)))
		return shows
	})
	_ = viewer.Process.Kill()
	_ = viewer.Wait()
}
