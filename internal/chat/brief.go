package chat

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tau-run/tau-run/internal/document"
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

// Clip keeps the start and the end of a text that is longer than limit bytes.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:limit*2/3], len(text)-limit, text[len(text)-limit/3:]), "")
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
	if sent := order.Feedback; sent != nil {
		said := sent.Summary
		if output, _ := sent.Output.(map[string]any); output["findings"] != nil {
			said += "\n" + asJSON(output["findings"])
		}
		text += Section(fmt.Sprintf("%s sent the work back with %s", sent.NodeID, sent.Status), Clip(said, limit))
	}
	if failure := order.LastFailure; failure != nil {
		text += Section("Why the last attempt failed", Clip(failure.Summary+"\n"+failure.Output, limit))
	}
	if c := order.Correction; c != nil {
		text += Section("Blocker report", Clip(c.BlockerReport, limit)) + Section("Research", Clip(c.SearchReceipt, limit))
	}
	return text
}
