package colleague

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

const reviewPrompt = commonPrompt + "Review the diff candidly for bugs, security holes and missing tests; leave style alone. " +
	"Each line starts with its number in the new file. Give each problem as a finding with its file, line and severity, and invent none."

// Severities, from the lowest.
const (
	Info    = "info"
	Warning = "warning"
	Error   = "error"
)

// NothingToReview is the code of a diff with no text in it.
const NothingToReview = "nothing_to_review"

var severityWords = map[string]string{
	Info:       Info,
	"note":     Info,
	"low":      Info,
	"minor":    Info,
	"nit":      Info,
	Warning:    Warning,
	"medium":   Warning,
	Error:      Error,
	"high":     Error,
	"major":    Error,
	"critical": Error,
	"blocker":  Error,
}

// Severity reads the usual words for one, and returns "" for any other.
func Severity(word string) string { return severityWords[strings.ToLower(strings.TrimSpace(word))] }

// Finding is one problem that the model sees.
type Finding struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Severity string `json:"severity" doc:"error, warning or info."`
	Message  string `json:"message" is:"required"`
	// InDiff is false for a place that the model was not shown, which it may have invented.
	InDiff bool `json:"in_diff" is:"derived"`
}

// Reaches reports whether the finding is at least that severe.
func (f Finding) Reaches(severity string) bool {
	order := []string{Info, Warning, Error}
	return slices.Index(order, f.Severity) >= slices.Index(order, severity)
}

type verdict struct {
	Summary  string    `json:"summary" is:"required"`
	Verdict  string    `json:"verdict" is:"required" doc:"PASS or REVISE."`
	Findings []Finding `json:"findings"`
}

func (f Finding) String() string {
	switch {
	case f.File == "":
		return f.Severity + ": " + f.Message
	case f.InDiff:
		return fmt.Sprintf("%s:%d: %s: %s", f.File, f.Line, f.Severity, f.Message)
	}
	return fmt.Sprintf("%s:%d: %s: %s (this place is not in the diff)", f.File, f.Line, f.Severity, f.Message)
}

func needsRevision(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Reaches(Warning) })
}

func (w *work) review(ctx context.Context) (err error) {
	report := &w.report
	if report.Base, err = w.findBase(ctx); err != nil {
		return err
	}
	files, err := w.changedFiles(ctx, report.Base)
	if err != nil {
		return err
	}
	report.Findings = []Finding{}
	if len(files) == 0 {
		return &blocker{NothingToReview, fmt.Sprintf("no text file differs between %.12s and HEAD", report.Base)}
	}
	report.FirstFile = files[0].name
	if err := w.client.Connect(ctx); err != nil {
		return err
	}
	unread, err := w.reviewAll(ctx, files)
	if failure, _ := errors.AsType[*executor.Error](err); failure != nil && failure.Code == chat.Overflow {
		// The server has now shown how small its context is.
		report.Summary = ""
		report.Findings = []Finding{}
		unread, err = w.reviewAll(ctx, files)
	}
	report.Unread = append(report.Unread, unread...)
	report.Complete = len(unread) == 0
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	for _, finding := range report.Findings {
		fmt.Fprintln(w.reporter.Stdout(), finding)
	}
	_, blocked := errors.AsType[*blocker](err)
	switch {
	case err != nil && !blocked:
		return err
	case needsRevision(report.Findings):
		report.Verdict = executor.Revise
	case blocked:
		return err
	case !report.Complete:
		return &blocker{
			"review_incomplete",
			fmt.Sprintf("%d files were left unread, such as %s: raise max_parts, or review less", len(unread), unread[0].File),
		}
	default:
		report.Verdict = executor.Pass
	}
	return nil
}

// reviewAll goes through the parts until one gets no answer, and returns the files that were not reviewed whole.
func (w *work) reviewAll(ctx context.Context, files []*changedFile) (unread []Unread, err error) {
	request := w.request()
	named := map[string]bool{}
	leave := func(names []string, reason string) {
		for _, name := range names {
			if !named[name] {
				named[name] = true
				unread = append(unread, Unread{name, reason})
			}
		}
	}
	// The rest of the room is for the instructions, the tools and what the model reads with them.
	parts, tooLarge := split(files, max((w.client.Room()-len(request)-2500)*3/5, 500))
	leave(tooLarge, unreadTooLarge)
	for i, p := range parts {
		if i >= w.MaxParts {
			leave(p.files, unreadTooLarge)
			continue
		}
		if err == nil {
			title := fmt.Sprintf("The diff, part %d of %d", i+1, len(parts))
			w.reporter.Progress(fmt.Sprintf("reviewing part %d of %d", i+1, len(parts)))
			err = w.reviewPart(ctx, request+chat.Section(title, p.text.String()), files)
		}
		if err != nil {
			leave(p.files, unreadNoAnswer)
		}
	}
	return unread, err
}

func (w *work) reviewPart(ctx context.Context, request string, files []*changedFile) error {
	var said verdict
	partial, err := w.loop(
		ctx,
		reviewPrompt,
		request,
		append(w.readingTools(), newTool(finish, "Give your review and stop.", func(_ context.Context, v verdict) (string, error) {
			v.Verdict = strings.ToUpper(v.Verdict)
			if v.Verdict != executor.Pass && v.Verdict != executor.Revise {
				return "", errors.New("verdict must be PASS or REVISE")
			}
			said = v
			return "", checkSummary(v.Summary)
		})),
	)
	w.report.Summary = strings.TrimSpace(w.report.Summary + "\n\n" + cmp.Or(partial, said.Summary))
	if err != nil {
		return err
	}
	for i := range said.Findings {
		locate(&said.Findings[i], files)
	}
	// An objection with no finding must still reach a gate that counts findings.
	if said.Verdict == executor.Revise && !needsRevision(said.Findings) {
		said.Findings = append(said.Findings, Finding{Severity: Error, Message: said.Summary})
	}
	w.report.Findings = append(w.report.Findings, said.Findings...)
	return nil
}

// locate checks a finding's place against the diff.
func locate(f *Finding, files []*changedFile) {
	f.Severity = cmp.Or(Severity(f.Severity), Error) // An unknown word may be a grave one.
	for _, name := range []string{path.Clean(f.File), strings.TrimPrefix(f.File, "b/")} {
		if i := slices.IndexFunc(files, func(file *changedFile) bool { return file.name == name }); i >= 0 {
			f.File = name
			f.InDiff = files[i].shown[f.Line] || len(files[i].lines) == 0
			return
		}
	}
}
