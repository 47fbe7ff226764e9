package chat

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/logs"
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

// Background is what a work order adds to a prompt. Inputs go whole; what only helps is clipped to limit bytes a part.
func Background(order executor.Order, limit int) (text string) {
	asJSON := func(v any) string {
		encoded, _ := json.MarshalIndent(v, "", " ")
		return string(encoded)
	}
	if len(order.Inputs) > 0 {
		text += Section("Inputs", asJSON(order.Inputs))
	}
	text += Section("The checks that will grade the work", describeChecks(order.Checks))
	for _, earlier := range order.Predecessors {
		text += Section("What the tests showed about the work of "+earlier.NodeID, logs.Clip(strings.Join(earlier.Proof, "\n"), limit))
	}
	text += Section("The work so far, which is in this folder", logs.Clip(order.Earlier, limit))
	text += Section("What a person asks to be changed", logs.Clip(order.Comment, limit))
	if sent := order.Feedback; sent != nil {
		said := sent.Summary
		if output, _ := sent.Output.(map[string]any); output["findings"] != nil {
			said += "\n" + asJSON(output["findings"])
		}
		text += Section(fmt.Sprintf("%s sent the work back with %s", sent.NodeID, sent.Status), logs.Clip(said, limit))
	}
	if failure := order.LastFailure; failure != nil {
		text += Section("Why the last attempt failed", logs.Clip(failure.Summary+"\n"+failure.Output, limit))
	}
	if c := order.Correction; c != nil {
		text += Section("Blocker report", logs.Clip(c.BlockerReport, limit)) + Section("Research", logs.Clip(c.SearchReceipt, limit))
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
