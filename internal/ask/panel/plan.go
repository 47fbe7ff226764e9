package panel

import (
	"context"
	"crypto/rand"
	"encoding/json"

	"github.com/tau-run/tau-run/pkg/runner"
)

// The modes of a panel.
const (
	OneShotMode    = "one-shot"
	RoundtableMode = "roundtable"
	CompeteMode    = "compete"
)

// Plan is all that a panel was asked to do. The panel's run stores it, so the same questions are put when that is resumed.
type Plan struct {
	Terms
	Handlers []string `json:"handlers"`
	// Dir is where the verdict and the lanes go. By default it is a new folder in the home.
	Dir string `json:"dir"`
	// Seed is where the nonces and the competitors' labels come from.
	Seed string `json:"seed"`

	MinAnswered int    `json:"min_answered,omitempty"`
	Quorum      int    `json:"quorum,omitempty"`
	Rounds      int    `json:"rounds,omitempty"`
	Synthesizer string `json:"synthesizer,omitempty"`
	Judge       string `json:"judge,omitempty"`
}

// mode is a one-shot, a roundtable or a competition.
type mode interface {
	// Contracts is what its seats are given first.
	Contracts() ([]json.RawMessage, error)
	Run(context.Context) (Outcome, error)
}

// Contracts checks the plan, and returns what its seats would be given first.
func (plan Plan) Contracts(r *runner.Runner) ([]json.RawMessage, error) {
	plan.Seed = rand.Text()
	m, err := plan.mode(&Panel{Runner: r})
	if err != nil {
		return nil, err
	}
	return m.Contracts()
}

// mode fills p in, and returns what is held on it.
func (plan Plan) mode(p *Panel) (mode, error) {
	p.Terms = plan.Terms
	p.Dir = plan.Dir
	p.seed = plan.Seed
	help := "tau-run " + plan.Mode + " --help"
	switch plan.Mode {
	case RoundtableMode:
		if plan.Quorum < 2 || plan.Rounds < 1 || plan.Rounds > 10 {
			return nil, usage(help, "--quorum is at least 2, and --rounds from 1 to 10")
		}
		table := Roundtable{Panel: p, Quorum: plan.Quorum, Rounds: plan.Rounds}
		if plan.Synthesizer != "" {
			writer, err := ParseHandler(p.Runner, plan.Synthesizer)
			if err != nil {
				return nil, err
			}
			table.Synthesizer = &writer
		}
		return table, p.seat(plan.Handlers, plan.Quorum)
	case CompeteMode:
		if plan.Judge == "" || len(plan.Checks) > 0 && plan.Repo == "" || len(plan.Pinned) > 0 && len(plan.Checks) == 0 {
			return nil, usage(help, "give --judge-handler; --check needs --repo, and --pinned needs --check")
		}
		judge, err := ParseHandler(p.Runner, plan.Judge)
		if err != nil {
			return nil, err
		}
		return Compete{Panel: p, Judge: judge}, p.seat(plan.Handlers, 2)
	}
	return OneShot{Panel: p, MinAnswered: plan.MinAnswered}, p.seat(plan.Handlers, max(plan.MinAnswered, 1))
}
