package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/pkg/machine"
	"github.com/tau-run/tau-run/plugins/webgpt"
)

func (a *adapter) browser() webgpt.Executor {
	return machine.Browser(a.runner.Home)
}

func (a *adapter) webGPTCommand() *cobra.Command {
	var chrome, page string
	open := &cobra.Command{
		Use:     "open [-- CHROME'S FLAGS]",
		Short:   "Start Chrome on tau-run's own profile, for you to sign in",
		Example: "  tau-run webgpt open",
		RunE: a.action(func(ctx context.Context, flags []string) (err error) {
			pid := 0
			if _, closed := a.browser().Tabs(ctx, ""); closed != nil {
				chrome = cmp.Or(chrome, webgpt.FindChrome())
				if chrome == "" {
					return problem.New(
						problem.NotReady,
						"chrome_not_found",
						"install Chrome or Chromium, or pass --chrome",
						"there is no Chrome on PATH",
					)
				}
				if pid, err = a.browser().Launch(ctx, chrome, page, flags); err != nil {
					return problem.New(problem.NotReady, "chrome_failed", "close any Chrome that has this profile open, and try again", "%v", err)
				}
			}
			if a.json {
				printJSON(browserReply{OK: true, Started: pid != 0, PID: pid, Profile: a.browser().Profile()})
			} else {
				fmt.Fprintf(stdout, "Chrome is open on %s. Sign in, and open a conversation.\n  next: tau-run webgpt tabs\n", a.browser().Profile())
			}
			return nil
		}),
	}
	open.Flags().StringVar(&chrome, "chrome", "", "the browser's `PROGRAM` (default Chrome or Chromium)")
	open.Flags().StringVar(&page, "url", "https://chatgpt.com/", "the page to open")
	tabs := &cobra.Command{
		Use:     "tabs",
		Short:   "List each tab's tab_id and URL",
		Example: "  tau-run webgpt tabs",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			endpoint, _ := a.runner.Settings.Resolve("webgpt", "").Config["endpoint"].(string)
			tabs, err := a.browser().Tabs(ctx, endpoint)
			if err != nil {
				return problem.New(problem.NotReady, "webgpt_browser_unreachable", "", "%v", err)
			} else if a.json {
				printJSON(tabs)
				return nil
			}
			for _, tab := range tabs {
				fmt.Fprintf(stdout, "%s  %s  %s\n", tab.ID, progress.Line(tab.URL), progress.Line(tab.Title))
			}
			return nil
		}),
	}
	selectors := &cobra.Command{
		Use:     "selectors",
		Short:   "Print what tau-run knows of the site's markup",
		Example: "  tau-run webgpt selectors",
		Args:    cobra.NoArgs,
		RunE: a.action(func(context.Context, []string) error {
			fmt.Fprintln(os.Stderr, "keys in "+a.browser().SelectorsPath()+" replace these")
			fmt.Fprintf(stdout, "%s", webgpt.DefaultSelectors)
			return nil
		}),
	}
	command := &cobra.Command{
		Use:     "webgpt",
		Short:   "Set up the browser in which ChatGPT is asked",
		Example: open.Example + "\n" + tabs.Example,
	}
	command.AddCommand(open, tabs, selectors)
	return command
}
