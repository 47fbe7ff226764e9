package panel

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// runLinkName is the link, in a lane's folder, to its run. With it, a panel that is resumed asks no seat twice.
const runLinkName = "run"

// busyPoll is how often a lane's run is tried while another process has it.
const busyPoll = 200 * time.Millisecond

// sitting is one seat's turn at one packet.
type sitting struct {
	runner   *runner.Runner
	handler  Handler
	contract Compiled
	// dir is the lane's folder.
	dir string
}

// hold takes the seat's run to its end, and writes the lane's folder. A run that fails is no error, but a lane that says so.
func (s sitting) hold(ctx context.Context, beforeGrading func(context.Context)) (*Lane, error) {
	l := &Lane{Handler: s.handler.Name}
	sealed, err := s.run(ctx, beforeGrading)
	for errors.Is(err, queue.ErrLater) && store.Alive(s.job().Dir) && ctx.Err() == nil {
		time.Sleep(busyPoll)
		sealed, err = s.run(ctx, beforeGrading)
	}
	if err == nil {
		err = l.readFrom(sealed.RunDir)
	}
	if err != nil {
		l.fail(err)
	} else {
		l.grade(promptOf(s.contract.Nodes[0]))
	}
	return l, s.store(l)
}

func (s sitting) job() queue.Job {
	dir, _ := os.Readlink(filepath.Join(s.dir, runLinkName))
	return queue.Job{Dir: dir}
}

func (s sitting) run(ctx context.Context, beforeGrading func(context.Context)) (*receipt.Receipt, error) {
	dispatcher := queue.Dispatcher{Runner: s.runner}
	if job := s.job(); job.HasStarted() {
		return dispatcher.Continue(ctx, job.Dir, queue.Own, runner.Resume{BeforeGrading: beforeGrading})
	}
	return dispatcher.Start(ctx, s.contract.Contract, runner.Start{BeforeGrading: beforeGrading}, func(job queue.Job) error {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return err
		}
		if err := renameio.Symlink(job.Dir, filepath.Join(s.dir, runLinkName)); err != nil {
			return err
		}
		return durable.Sync(s.dir)
	})
}

// store writes the lane's folder, with the reply as it came.
func (s sitting) store(l *Lane) error {
	node := s.handler.nodeID()
	artifacts := filepath.Join(s.dir, "node-artifacts", node)
	l.AskID = filepath.Base(s.dir)
	l.ResponsePath = filepath.Join(artifacts, "response.md")
	initial := receipt.Chart(s.contract.Contract, nil)
	if l.State != Answered {
		l.chart = strings.TrimSpace(fmt.Sprintf("%s     => %s %s", initial, l.failure(), l.FailureCode)) + "\n"
	}
	if l.nodeReceipt == nil {
		l.nodeReceipt = fmt.Appendf(nil, `{"node_id": %q, "status": "NO_RECEIPT", "ok": false}`+"\n", node)
	}
	if err := os.MkdirAll(artifacts, 0o700); err != nil {
		return err
	}
	for path, text := range map[string][]byte{
		l.ResponsePath: []byte(l.reply),
		filepath.Join(artifacts, receipt.NodeReceiptName): l.nodeReceipt,
		filepath.Join(s.dir, receipt.InitialChartName):    []byte(initial),
		filepath.Join(s.dir, receipt.FinalChartName):      []byte(l.chart),
	} {
		if err := durable.WriteFile(path, text); err != nil {
			return err
		}
	}
	return nil
}

// failure is how the chart of a lane without an answer ends.
func (l *Lane) failure() string {
	switch {
	case l.State == NamedBlocker:
		return l.State
	case l.nodeReceipt == nil:
		return "NO_RECEIPT"
	}
	return "FAIL " + l.State
}
