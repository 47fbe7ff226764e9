package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/watchdog"
)

func (a *adapter) installCommand() *cobra.Command {
	var systemd, apply bool
	command := &cobra.Command{
		Use:     "install",
		Short:   "Print a crontab entry or systemd user units, and with --apply install them",
		Args:    cobra.NoArgs,
		Example: "  tau-run watchdog install\n  tau-run watchdog install --systemd --apply",
		RunE: a.action(func(ctx context.Context, _ []string) error {
			program, err := os.Executable()
			if err != nil {
				return err
			}
			in := watchdog.Installer{Watchdog: a.service.Watchdog(), Program: program}
			text, err := in.CronLines()
			install := in.ApplyCron
			if units, _ := in.Units(); systemd {
				text = ""
				install = in.ApplySystemd
				for _, unit := range units {
					text += fmt.Sprintf("# %s\n%s\n", unit.Name, unit.Text)
				}
			}
			if err == nil && apply {
				err = install(ctx)
			}
			if err == nil && a.json {
				printJSON(scheduleReply{OK: true, Applied: apply, Text: text})
			} else if err == nil {
				fmt.Fprint(stdout, text)
				fmt.Fprintln(os.Stderr, map[bool]string{true: "installed", false: "nothing is installed until you add --apply"}[apply])
			}
			return err
		}),
	}
	command.Flags().BoolVar(&systemd, "systemd", false, "user units in place of a crontab entry")
	command.Flags().BoolVar(&apply, "apply", false, "install it")
	return command
}

func (a *adapter) uninstallCommand() *cobra.Command {
	var systemd bool
	command := &cobra.Command{
		Use:     "uninstall",
		Short:   "Remove this home's crontab entry, or its systemd user units",
		Example: "  tau-run watchdog uninstall",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			in := watchdog.Installer{Watchdog: a.service.Watchdog()}
			if systemd {
				return a.done("no unit of this home is left", in.RemoveSystemd(ctx))
			}
			return a.done("no entry of this home is left in the crontab", in.RemoveCron(ctx))
		}),
	}
	command.Flags().BoolVar(&systemd, "systemd", false, "the user units")
	return command
}
