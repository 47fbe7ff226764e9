package chat

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/said"
	"github.com/tau-run/tau-run/pkg/executor"
)

// Decode reads an executor's config strictly, so that a misspelt key is not passed over.
func Decode(config executor.Config, target any) error {
	text, err := json.Marshal(config)
	if err != nil || config == nil {
		text = []byte("{}")
	}
	d := document.Parse("config.json", text)
	if d.Root != nil {
		d.Decode(d.Root, target)
	}
	if d.Diagnostics.HasErrors() {
		return executor.Errorf("invalid_config", "config: %s. %s", d.Diagnostics[0].Message, d.Diagnostics[0].Suggestion)
	}
	return nil
}

// Section is a titled part of a prompt, or "" if there is nothing to say.
func Section(title, text string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return fmt.Sprintf("\n\n## %s\n%s", title, text)
}

// Quoted is a section of what another model or a program has written, which must not pass for a part of the prompt.
func Quoted(title, text string, limit int) string {
	return Section(title, said.Quote(logs.Clip(text, limit)))
}

// JSON is a value as a prompt shows it.
func JSON(value any) string {
	text, _ := json.MarshalIndent(value, "", " ")
	return string(text)
}

// Unfinished tells a model what has become of the files of its last attempt.
func Unfinished(order executor.Order, limit int) string {
	earlier := order.Unfinished
	switch {
	case earlier == nil || earlier.Patch == "" || !order.Mutates:
		return ""
	case earlier.Restored:
		return Section("Your earlier work", "The changes of the last attempt are in this folder again. Go on from there.")
	}
	patch, _ := os.ReadFile(earlier.Patch) // It only helps.
	return Quoted("The refused change, which is not applied", strings.ToValidUTF8(string(patch), "\uFFFD"), limit)
}

// Background is what a work order adds to a prompt. Inputs go whole; what only helps is clipped to limit bytes a part.
func Background(order executor.Order, limit int) (text string) {
	if len(order.Inputs) > 0 {
		text += Section("Inputs", JSON(order.Inputs))
	}
	text += Section("The checks that will grade the work", describeChecks(order.Checks))
	for _, earlier := range order.Predecessors {
		text += Quoted("What the tests showed about the work of "+earlier.NodeID, strings.Join(earlier.Proof, "\n"), limit)
	}
	text += Quoted("The work so far, which is in this folder", order.Earlier, limit)
	text += Section("What a person asks to be changed", logs.Clip(order.Comment, limit))
	if sent := order.Feedback; sent != nil {
		words := sent.Summary
		if output, _ := sent.Output.(map[string]any); output["findings"] != nil {
			words += "\n" + JSON(output["findings"])
		}
		text += Quoted(fmt.Sprintf("%s sent the work back with %s", sent.NodeID, sent.Status), words, limit)
	}
	if failure := order.LastFailure; failure != nil {
		text += Quoted("Why the last attempt failed", failure.Summary+"\n"+failure.Output, limit)
	}
	if c := order.Correction; c != nil {
		text += Quoted("Blocker report", c.BlockerReport, limit) + Quoted("Research", c.SearchReceipt, limit)
	}
	return text
}

func describeChecks(checks []executor.Check) string {
	var lines []string
	for _, check := range checks {
		if check.HeldOut {
			lines = append(lines, fmt.Sprintf("- %s runs tests that you cannot see.", check.Name))
			continue
		}
		lines = append(lines, fmt.Sprintf("- %s runs: %s", check.Name, strings.TrimSpace(check.Run)))
		if check.FailsBefore {
			lines = append(lines, "  At least one test must fail without your change to the code, and pass with it.")
		}
		if len(check.Pinned) > 0 {
			lines = append(lines, "  Changes to these files are undone: "+strings.Join(check.Pinned, ", "))
		}
		if len(check.NewTests) > 0 {
			lines = append(lines, "  New files may be added here: "+strings.Join(check.NewTests, ", "))
		}
	}
	if len(lines) > 0 {
		lines = append(lines, "Tests that pass now must still be run, and pass.")
	}
	return strings.Join(lines, "\n")
}
