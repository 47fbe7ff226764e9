package panel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const mostSeats = 64

// Panel is a question and the seats that get it.
type Panel struct {
	Terms
	Runner *runner.Runner
	Seats  []Handler
	// Dir is where the verdict and the lanes go.
	Dir string
	// Show hears of the charts.
	Show func(string)

	seed string
	// rounds counts the packets that have been put.
	rounds int
}

// Outcome is what a command prints, and exits with.
type Outcome struct {
	Verdict any
	Text    string
	Exit    int

	// name is that of the verdict's file.
	name string
}

// derive returns eight hexadecimal digits that only the seed tells.
func derive(seed, purpose string) string {
	return strings.ToUpper(digest.Of([]byte(seed + " " + purpose)).Short(8))
}

// seat reads the handlers, of which there must be least.
func (p *Panel) seat(names []string, least int) error {
	help := "tau-run " + p.Mode + " --help"
	if strings.TrimSpace(p.Question) == "" || p.Timeout <= 0 {
		return usage(help, "give a question, and a --timeout above 0")
	} else if len(names) < least || len(names) > mostSeats {
		return usage(help, "this needs from %d to %d handlers, and has %d", least, mostSeats, len(names))
	}
	for _, name := range names {
		h, err := ParseHandler(p.Runner, name)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(p.Seats, func(other Handler) bool { return other.slug() == h.slug() }); i >= 0 {
			return usage("give each a seat of its own in the settings", "%s and %s would share a lane", p.Seats[i].Name, name)
		}
		p.Seats = append(p.Seats, h)
	}
	return nil
}

func (p *Panel) compile(t Terms, seats []Handler, packet, nonce string) (all []Compiled, err error) {
	for _, h := range seats {
		c, err := t.Compile(p.Runner, h, packet, nonce)
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

func (p *Panel) newNonce() string {
	p.rounds++
	return strings.ToUpper(strings.ReplaceAll(p.Mode, "-", "")) + "-" + derive(p.seed, strconv.Itoa(p.rounds))
}

// contracts is what the seats would run.
func (p *Panel) contracts(t Terms, seats []Handler, packet string) (texts []json.RawMessage, err error) {
	all, err := p.compile(t, seats, packet, p.newNonce())
	for _, c := range all {
		texts = append(texts, c.Text)
	}
	return texts, err
}

// open makes the panel's folder. A verdict that is there goes first, so that it cannot be taken for this one's.
func (p *Panel) open(verdicts ...string) (err error) {
	err = os.MkdirAll(p.Dir, 0o700)
	for _, name := range verdicts {
		if gone := os.Remove(filepath.Join(p.Dir, name)); !errors.Is(gone, os.ErrNotExist) {
			err = cmp.Or(err, gone)
		}
	}
	return err
}

// Round is one packet, put to some seats at once.
type Round struct {
	Nonce    string           `json:"nonce"`
	Lanes    map[string]*Lane `json:"lanes"`
	Answered int              `json:"answered"`

	inOrder []*Lane
}

func (p *Panel) ask(ctx context.Context, t Terms, seats []Handler, packet string) (*Round, error) {
	round := &Round{Nonce: p.newNonce(), Lanes: map[string]*Lane{}, inOrder: make([]*Lane, len(seats))}
	compiled, err := p.compile(t, seats, packet, round.Nonce)
	if err != nil {
		return nil, err
	}
	for _, c := range compiled {
		p.Show(receipt.Chart(c.Contract, nil))
	}
	var running sync.WaitGroup
	errs := make([]error, len(seats))
	finish := newBarrier(len(seats))
	for i, h := range seats {
		running.Go(func() {
			var beforeGrading func(context.Context)
			arrive := sync.OnceFunc(finish.arrive)
			defer arrive()
			// A graded change is in the repository, where a rival who is still at work could read it.
			if len(t.Checks) > 0 {
				beforeGrading = func(ctx context.Context) {
					arrive()
					finish.wait(ctx)
				}
			}
			dir := filepath.Join(p.Dir, strings.Join([]string{p.Mode, strings.ToLower(round.Nonce), h.slug()}, "-"))
			round.inOrder[i], errs[i] = sitting{p.Runner, h, compiled[i], dir}.hold(ctx, beforeGrading)
		})
	}
	running.Wait()
	for _, l := range round.inOrder {
		p.Show(l.chart)
		round.Lanes[l.Handler] = l
		if l.State == Answered {
			round.Answered++
		}
	}
	return round, cmp.Or(ctx.Err(), errors.Join(errs...))
}

func (r *Round) where(keep func(*Lane) bool) []*Lane {
	return slices.DeleteFunc(slices.Clone(r.inOrder), func(l *Lane) bool { return !keep(l) })
}

func hasAnswered(l *Lane) bool { return l.State == Answered }

func names(lanes []*Lane) []string {
	all := []string{}
	for _, l := range lanes {
		all = append(all, l.Handler)
	}
	return all
}

// packetDigest is the digest that all the lanes' packets have, or none if they differ.
func (r *Round) packetDigest() (shared digest.Sum) {
	for _, l := range r.where(func(l *Lane) bool { return !l.PacketSHA256.IsZero() }) {
		shared = cmp.Or(shared, l.PacketSHA256)
		if shared != l.PacketSHA256 {
			return digest.Sum{}
		}
	}
	return shared
}

func (p *Panel) finish(name string, o Outcome) (Outcome, error) {
	path := filepath.Join(p.Dir, name)
	o.name = name
	o.Text += "verdict: " + path + "\n"
	return o, durable.WriteJSON(path, o.Verdict)
}
