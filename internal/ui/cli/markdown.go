package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
)

// markdownSpecial matches the punctuation that could make text into markup, a link, a mention or another cell.
var markdownSpecial = lazy.Regexp("[\\\\`*_\\[\\]<>|#&~!@:$]")

// markdownText makes text from a person or an agent one harmless line.
func markdownText(text string) string {
	return markdownSpecial.ReplaceAllStringFunc(progress.Line(text), func(special string) string {
		if special == "@" || special == "#" {
			return "\\" + special + "&#8203;" // GitHub makes mentions and references of these even when they are escaped.
		}
		return "\\" + special
	})
}

// printMarkdown prints the morning's list as tables, as for the summary of a CI job.
func printMarkdown(runs []view.Listed) {
	if len(runs) == 0 {
		fmt.Fprintln(stdout, "No runs.")
	}
	for _, group := range view.ByNeed(runs) {
		fmt.Fprintf(stdout, "### %s (%d)\n\n| Run | Goal | Change | Result |\n|---|---|---|---|\n", group.Title, len(group.Runs))
		for _, run := range group.Runs {
			change := ""
			if run.Target != nil {
				change = diffstat(run.Receipt)
			}
			results := slices.Concat([]string{string(run.Status)}, run.Proof(), []string{run.Reason(), describeReview(run.Review)})
			results = slices.DeleteFunc(results, func(line string) bool { return line == "" })
			for i, line := range results {
				results[i] = markdownText(line)
			}
			fmt.Fprintf(stdout, "| %s | %s | %s | %s |\n", markdownText(run.RunID), markdownText(run.Goal), change, strings.Join(results, "<br>"))
		}
		fmt.Fprintln(stdout)
	}
}

func printNotRunAsMarkdown(list view.List) {
	if len(list.NotRun) == 0 {
		return
	}
	fmt.Fprintf(stdout, "### Not run (%d)\n\n| Row | Reason |\n|---|---|\n", len(list.NotRun))
	for _, row := range list.NotRun {
		fmt.Fprintf(stdout, "| %s | %s |\n", markdownText(row.Name), markdownText(row.Err.Error()))
	}
}
