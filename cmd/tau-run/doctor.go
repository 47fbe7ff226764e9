package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/chat"
	"github.com/tau-run/tau-run/internal/logs"
	"github.com/tau-run/tau-run/internal/opinion"
	"github.com/tau-run/tau-run/internal/problem"
	"github.com/tau-run/tau-run/pkg/executor"
)

type finding struct {
	Name string `json:"name"`
	executor.Health
}

func found(name, fine string, err error) finding {
	if err != nil {
		return finding{name, executor.Health{Message: err.Error()}}
	}
	return finding{name, executor.Health{Ready: true, Message: strings.TrimSpace(fine)}}
}

func (a *app) examineMachine(ctx context.Context) []finding {
	version, gitErr := exec.CommandContext(ctx, "git", "version").Output()
	dir, homeErr := a.runner.Home.Make("runs")
	sandbox := found("sandbox", "Landlock", executor.CanConfine(false))
	if a.runner.Settings.Sandbox == "off" {
		sandbox = found("sandbox", "switched off in the settings", nil)
	}
	return []finding{found("git", string(version), gitErr), found("home", dir, homeErr), sandbox}
}

func (a *app) printFindings(findings []finding) {
	ready := !slices.ContainsFunc(findings, func(f finding) bool { return !f.Ready })
	if !ready {
		a.exit = problem.NotReady
	}
	if a.json {
		printJSON(map[string]any{"ok": ready, "checks": findings})
		return
	}
	for _, f := range findings {
		fmt.Println(logs.Printable(fmt.Sprintf("%-9s  %s: %s", map[bool]string{true: "ok", false: "not ready"}[f.Ready], f.Name, f.Message)))
	}
}

func (a *app) probeColleague(ctx context.Context, backend opinion.Backend) (finding, error) {
	seat, err := backend.Seat(a.runner)
	if err != nil {
		return finding{}, err
	}
	return finding{"colleague", a.runner.Probe(ctx, "colleague", seat, backend.Config(seat))}, nil
}

// doctor makes a doctor command for the colleague's backend and, if everything is set, for all in the settings.
func (a *app) doctor(backend *opinion.Backend, everything bool) *cobra.Command {
	var probe bool
	command := &cobra.Command{
		Use: "doctor", Short: "Check that this machine can do the work; exit 3 if not", Example: "  tau-run doctor --probe", Args: cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			findings := a.examineMachine(ctx)
			if probe {
				colleague, err := a.probeColleague(ctx, *backend)
				if findings = append(findings, colleague); err != nil {
					return err
				}
			}
			if seats := a.runner.Settings.SeatExecutors(); probe && everything {
				for _, seat := range slices.Sorted(maps.Keys(seats)) {
					findings = append(findings, finding{"seat " + seat, a.runner.Probe(ctx, seats[seat], seat, nil)})
				}
			}
			a.printFindings(findings)
			return nil
		}),
	}
	command.Flags().BoolVar(&probe, "probe", false, "also ask each model for one token")
	return command
}

func (a *app) doctorCommand() *cobra.Command { return a.doctor(&opinion.Backend{}, true) }

func (a *app) colleagueDoctorCommand(q *asking) *cobra.Command { return a.doctor(&q.Backend, false) }

func (a *app) whoamiCommand(q *asking) *cobra.Command {
	return &cobra.Command{
		Use: "whoami", Short: "Name the engine, model and server that would be asked", Example: "  tau-run colleague whoami", Args: cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			seat, err := q.Seat(a.runner)
			if err != nil {
				return err
			}
			config := a.runner.Settings.Resolve("colleague", seat).Config
			maps.Copy(config, q.Config(seat))
			engine, model, server := cmp.Or(seat, opinion.DefaultEngine), fmt.Sprint(cmp.Or(config["model"], any(""))), fmt.Sprint(cmp.Or(config["base_url"], any(chat.DefaultBaseURL)))
			if u, err := url.Parse(server); err == nil {
				server = u.Redacted()
			}
			note := ""
			if model == "" {
				probed, _ := a.probeColleague(ctx, q.Backend)
				if model, _, _ = strings.Cut(probed.Message, " at "); !probed.Ready {
					model, note = "", probed.Message
				}
			}
			if a.json {
				printJSON(map[string]any{"engine": engine, "model": model, "base_url": server, "note": note})
			} else {
				fmt.Println(logs.Printable(fmt.Sprintf("engine: %s\nmodel:  %s\nserver: %s", engine, cmp.Or(model, "unknown: "+note), server)))
			}
			return nil
		}),
	}
}
