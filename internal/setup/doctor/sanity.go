package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const (
	sanityLimit    = time.Minute
	sanityContract = "dag_id: sanity\ngoal: {summary: tau-run works.}\nnodes: [{id: work, run: '%s', required_evidence: [proof.txt]}]\n"
)

// Sanity puts an honest and a false claim through an inbox and the local plugin, in a home that is then removed.
func Sanity(ctx context.Context, r *runner.Runner) ([]Finding, error) {
	dir, err := r.Home.Make("tmp")
	if err == nil {
		dir, err = os.MkdirTemp(dir, "sanity")
	}
	if err != nil {
		return nil, err
	}
	defer durable.RemoveAll(dir) //nolint:errcheck // Whatever is left, prune clears.
	options := r.Options
	options.Home = home.Home(dir)
	options.Settings = &config.Settings{}
	options.Observe = nil
	own := runner.New(options)
	in, err := own.Home.Make("inbox")
	for name, command := range map[string]string{"honest": `echo done >"$TAU_ARTIFACT_DIR/proof.txt"`, "false": "echo I wrote proof.txt"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(in, name+".yaml"), fmt.Appendf(nil, sanityContract, command), 0o600))
	}
	ctx, stop := context.WithTimeout(ctx, sanityLimit)
	defer stop()
	receipts := map[string]*receipt.Receipt{}
	w := inbox.Watcher{Runner: own, Inbox: inbox.Inbox(in), Once: true, Jobs: 1, Settle: time.Millisecond}
	w.Filed = func(_ string, o inbox.Outcome) { receipts[o.Entry] = o.Receipt }
	w.Fault = func(fault error) { err = errors.Join(err, fault) }
	watchErr := w.Watch(ctx)
	honest := receipts["honest.yaml"]
	lie := receipts["false.yaml"]
	if err = errors.Join(err, watchErr, ctx.Err()); err != nil || honest == nil || lie == nil {
		return []Finding{found("inbox", "", errors.Join(errors.New("the contracts were not run"), err), "tau-run doctor")}, nil
	}
	expect := func(name, what string, held bool, got any) Finding {
		if held {
			return found(name, what, nil, "")
		}
		return found(name, "", fmt.Errorf("it is not so that %s: %v", what, got), "tau-run doctor")
	}
	_, _, genuine := own.Store.Verify(honest.RunDir)
	_ = os.RemoveAll(filepath.Join(honest.RunDir, "nodes"))
	_, _, tampered := own.Store.Verify(honest.RunDir)
	return []Finding{
		expect("inbox", "a dropped contract runs in a plugin and passes", honest.OK, honest.Alerts),
		expect("guard", "a claim without its evidence is refused", lie.Has("missing_required_evidence"), lie.Alerts),
		expect("receipt", "the signed receipt verifies", genuine == nil, genuine),
		expect("tampering", "removed evidence is noticed", tampered != nil, "it verifies"),
	}, nil
}
