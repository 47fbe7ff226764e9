package main

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"
)

func TestTheIndexOfRunsChangesNoListAndHidesNoDamage(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.write("row.yaml", "dag_id: row\ngoal: {summary: x}\nvariables: [{name: n}]\nnodes: [{id: a, inputs: {n: var.n}, run: 'test $TAU_IN_N = y'}]")
	w.write("rows.csv", "n\nn\n"+strings.Repeat("y\n", 110))
	w.tau(1, "run", "row.yaml", "--each", "rows.csv", "--jobs", "2")
	lists := func() []byte {
		return append(w.tau(0, "status", "--batch", "last", "--json"), w.tau(0, "status", "--todo", "--format", "markdown")...)
	}
	want := lists()
	waitFor(t, "the runs to be old enough for the index", func() bool {
		time.Sleep(time.Second)
		w.tau(0, "status", "--todo")
		return len(w.glob("state/cache/rows-*")) == 1
	})
	if got := lists(); !bytes.Equal(got, want) {
		t.Fatalf("with the index, the lists are:\n%s", got)
	}

	// Each journal keeps its size and its time of modification.
	for _, path := range w.glob("state/runs/*/events.jsonl") {
		info, _ := os.Stat(path)
		text, _ := os.ReadFile(path)
		w.write(strings.TrimPrefix(path, w.dir), strings.Replace(string(text), `"x"`, `"z"`, 1))
		if err := os.Chtimes(path, info.ModTime(), info.ModTime()); err != nil {
			t.Fatal(err)
		}
	}
	if todo := w.tau(0, "status", "--todo"); !bytes.Contains(todo, []byte("Failed (111)")) {
		t.Fatalf("damaged runs are listed as:\n%s", todo)
	}
}
