package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/colleague/opinion"
	"github.com/tau-run/tau-run/internal/setup/doctor"
	"github.com/tau-run/tau-run/plugins/colleague"
)

func (a *adapter) probeColleague(ctx context.Context, backend opinion.Backend) (doctor.Finding, error) {
	seat, err := backend.Seat(a.runner)
	if err != nil {
		return doctor.Finding{}, err
	}
	return doctor.Finding{Name: "colleague", Health: a.runner.Catalog.Probe(ctx, "colleague", seat, backend.Config(seat))}, nil
}

func (a *adapter) colleagueDoctorCommand(q *asking) *cobra.Command {
	return a.doctor(func(ctx context.Context, probe bool) ([]doctor.Finding, error) {
		if !probe {
			return nil, nil
		}
		finding, err := a.probeColleague(ctx, q.Backend)
		return []doctor.Finding{finding}, err
	})
}

func (a *adapter) whoamiCommand(q *asking) *cobra.Command {
	return &cobra.Command{
		Use:     "whoami",
		Short:   "Name the engine, model and server that would be asked",
		Example: "  tau-run colleague whoami",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			seat, err := q.Seat(a.runner)
			if err != nil {
				return err
			}
			config := a.runner.Settings.Resolve("colleague", seat).Config
			maps.Copy(config, q.Config(seat))
			engine := cmp.Or(seat, opinion.DefaultEngine)
			model := fmt.Sprint(cmp.Or(config["model"], any("")))
			server := fmt.Sprint(cmp.Or(config["base_url"], any(colleague.DefaultBaseURL)))
			if u, err := url.Parse(server); err == nil {
				server = u.Redacted()
			}
			note := ""
			if model == "" {
				probed, _ := a.probeColleague(ctx, q.Backend)
				model, _, _ = strings.Cut(probed.Message, " at ")
				if !probed.Ready {
					model = ""
					note = probed.Message
				}
			}
			if a.json {
				printJSON(backendReply{Engine: engine, Model: model, BaseURL: server, Note: note})
			} else {
				fmt.Fprintln(
					stdout,
					logs.Printable(fmt.Sprintf("engine: %s\nmodel:  %s\nserver: %s", engine, cmp.Or(model, "unknown: "+note), server)),
				)
			}
			return nil
		}),
	}
}
