package watchdog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tau-run/tau-run/internal/base/logs"
)

// mostChatBytes keeps a message within Discord's 2,000 characters and ntfy's 4,096 bytes.
const mostChatBytes = 1900

var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// forChats adds to an alert the fields that Slack, Discord and ntfy show. Each ignores the others, so no setting has to name the service.
func forChats(message []byte) ([]byte, error) {
	var alert Alert
	var fields map[string]any
	if err := errors.Join(json.Unmarshal(message, &alert), json.Unmarshal(message, &fields)); err != nil {
		return nil, err
	}
	const mostNextBytes = 300
	next := "\nnext: " + logs.Clip(alert.Next, mostNextBytes)
	text := strings.TrimSpace(fmt.Sprintf("tau-run: %s %s", alert.Code, cmp.Or(alert.RunID, alert.Subject))) + "\n" + alert.Seen
	// In a code block nothing is a link or a mention, so long as no text can close it.
	text = strings.ReplaceAll(logs.Printable(logs.Clip(text, mostChatBytes-len(next)-50)+next), "`", "'")
	block := "```\n" + text + "\n```"

	fields["message"] = text

	fields["text"] = slackEscapes.Replace(block)
	fields["unfurl_links"] = false
	fields["unfurl_media"] = false

	fields["content"] = block
	fields["allowed_mentions"] = map[string]any{"parse": []string{}}
	return json.Marshal(fields)
}
