package tickets

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/githubapi"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/github/gate"
	"github.com/tau-run/tau-run/internal/queue/backlog/rows"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
)

// Scheme starts the name of a backlog of issues, which goes on with OWNER/NAME and perhaps :LABEL.
const Scheme = "github:"

// Backlog makes a row of each labelled issue that a trusted person stands for. tell hears of the others. It changes nothing on GitHub.
func Backlog(ctx context.Context, r *runner.Runner, name string, tell func(string)) ([]rows.Row, error) {
	d, err := deskFor(r, name)
	if err != nil {
		return nil, err
	}
	d.ctx = ctx
	d.Tell = tell
	all, err := d.rows()
	if err != nil {
		return nil, problem.New(problem.NotReady, "github_failed", "tau-run doctor --probe", "cannot read the issues of %s: %v", d.Repo, err)
	}
	if len(all) == 0 {
		next := "label the issues, or name another label as " + Scheme + d.Repo + ":LABEL"
		return nil, problem.New(problem.Invalid, "invalid_rows", next, "%s has no open issue to take with the label %s", d.Repo, d.Label)
	}
	return all, nil
}

// deskFor goes by the repository's settings, if it has any.
func deskFor(r *runner.Runner, name string) (*Desk, error) {
	repo, label, _ := strings.Cut(strings.TrimPrefix(name, Scheme), ":")
	if !githubapi.ValidRepo.MatchString(repo) {
		return nil, problem.New(problem.Invalid, "usage", "write it as "+Scheme+"OWNER/NAME", "%q names no repository", name)
	}
	d := &Desk{Tickets: config.Tickets{Repo: repo}, Runner: r}
	for _, own := range r.Settings.Tickets {
		if strings.EqualFold(own.Repo, repo) {
			d.Tickets = own
		}
	}
	d.Label = cmp.Or(label, d.Label, config.DefaultTicketLabel)
	account, err := gate.Account(r)
	if err != nil {
		return nil, err
	}
	d.api = account.Client(d.Repo)
	if d.state, err = Read(r.Home, d.Repo); err != nil {
		return nil, err
	}
	// With no action named, it asks only for a token.
	return d, gate.Allowed(r, d.Repo)
}

func (d *Desk) rows() (all []rows.Row, err error) {
	issues, err := d.labelled()
	if err != nil {
		return nil, err
	}
	for _, issue := range issues {
		switch vouched, err := d.vouchedFor(issue); {
		case githubapi.IsGone(err):
		case err != nil:
			return nil, err
		case !vouched:
			d.tell("#%d is left out: %s", issue.Number, notVouchedFor)
		case issue.Has(gate.ActiveLabel):
			d.tell("#%d is left out: a watchdog has its lease", issue.Number)
		default:
			all = append(all, d.rowOf(issue))
		}
	}
	return all, nil
}

func (d *Desk) rowOf(issue githubapi.Item) rows.Row {
	text := issue.Title + "\n\n" + strings.ReplaceAll(issue.Body, "\r\n", "\n")
	return rows.Row{
		Where:  fmt.Sprintf("%s#%d", d.Repo, issue.Number),
		Ticket: new(d.ticketOf(issue)),
		Cells: map[string]any{
			rows.Task: contract.Typed(strings.TrimSpace(text)),
			rows.ID:   contract.Typed(fmt.Sprint("issue-", issue.Number)),
		},
	}
}
