package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/githubapi"
	"github.com/tau-run/tau-run/internal/base/quantity"
)

// Tickets has the watchdog work on a repository's labelled issues.
type Tickets struct {
	document.Source
	Repo         string         `json:"repo" is:"required"`
	Contract     string         `json:"contract" is:"required" doc:"It gets the variable issue."`
	Trusted      []string       `json:"trusted" is:"required" doc:"The logins whose issues and labels count."`
	Label        string         `json:"label"`
	Vars         map[string]any `json:"vars"`
	Apply        bool           `json:"apply"`
	Lease        quantity.Age   `json:"lease"`
	Cooldown     quantity.Age   `json:"cooldown"`
	SilenceAfter quantity.Age   `json:"silence_after"`
}

func (s *Settings) checkTickets(d *document.Document) {
	const day = quantity.Age(24 * time.Hour)
	seen := map[string]bool{}
	for i := range s.Tickets {
		t := &s.Tickets[i]
		if !githubapi.ValidRepo.MatchString(t.Repo) || seen[strings.ToLower(t.Repo)] {
			d.Error(
				t.At("repo"),
				"invalid_id",
				fmt.Sprintf("%q is no repository, or is watched twice", t.Repo),
				`Write tickets "owner/name" { ... }.`,
			)
		}
		seen[strings.ToLower(t.Repo)] = true
		t.Contract = s.resolve(t.Contract)
		t.Label = cmp.Or(t.Label, DefaultTicketLabel)
		t.Lease = cmp.Or(t.Lease, day)
		t.Cooldown = cmp.Or(t.Cooldown, day/48)
		t.SilenceAfter = cmp.Or(t.SilenceAfter, day)
	}
}

// DefaultTicketLabel marks the issues that are meant for agents.
const DefaultTicketLabel = "agent-work"
