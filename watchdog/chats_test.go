package watchdog

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAMessageIsInertAndFitsEachChat(t *testing.T) {
	alert, _ := json.Marshal(
		Alert{Code: "run_blocked", Seen: "<!channel> @everyone ``` [x](https://example.com) " + strings.Repeat("é", 5000), Next: "tau-run status"},
	)
	body, err := forChats(alert)
	if err != nil {
		t.Fatal(err)
	}
	var sent struct {
		Code, Text, Content, Message string
		Mentions                     struct{ Parse []string } `json:"allowed_mentions"`
	}
	_ = json.Unmarshal(body, &sent)
	if strings.Contains(sent.Text, "<") || !strings.Contains(sent.Text, "&lt;!channel&gt;") {
		t.Errorf("Slack gets %.100q", sent.Text)
	}
	if len(sent.Content) > 2000 || strings.Count(sent.Content, "```") != 2 || sent.Mentions.Parse == nil || len(sent.Mentions.Parse) > 0 {
		t.Errorf("Discord gets %d bytes, and the mentions %v", len(sent.Content), sent.Mentions)
	}
	if sent.Code != "run_blocked" || !strings.HasSuffix(sent.Message, "next: tau-run status") {
		t.Errorf("ntfy gets %q", sent.Message)
	}
}
