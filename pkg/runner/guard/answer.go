package guard

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// The codes of a reply that is no answer.
const (
	ReplyStale engine.Code = "reply_stale"
	ReplyEmpty engine.Code = "reply_empty"
)

// ReplyOf returns the words with which a model's node has answered.
func ReplyOf(result *engine.Result) string {
	answer, _ := lookUp(result, "answer").(string)
	summary, _ := lookUp(result, "summary").(string)
	return cmp.Or(answer, summary, result.Summary)
}

func boundAnswer(c *Claim) error {
	asked := c.Node.Answer
	if asked == nil {
		return nil
	}
	prompt, _ := c.Node.Config[asked.PromptKey].(string)
	if refusal := Answer(ReplyOf(c.Result), prompt, asked.Nonce); refusal != nil {
		return refusal
	}
	return nil
}

// Answer refuses a reply unless it is bound to the prompt by its nonce, and says something of its own. The refusal's detail is the reply.
func Answer(reply, prompt, nonce string) *Refusal {
	before, after, _ := strings.Cut(contract.AnswerRequest, "%s")
	withoutEcho := strings.NewReplacer(unspaced(before+nonce+after), "", unspaced(before+nonce), "", unspaced(nonce+after), "")
	own := withoutEcho.Replace(unspaced(reply))
	rest := strings.ReplaceAll(own, nonce, "")
	question := withoutEcho.Replace(unspaced(prompt))
	var refusal *Refusal
	switch {
	case unspaced(reply) != "" && !strings.Contains(own, nonce):
		refusal = RefuseFinally(ReplyStale, "the reply does not carry %s, or only in an echo of the prompt", nonce)
	case !hasWords(rest):
		refusal = RefuseFinally(ReplyEmpty, "there is neither an answer nor a failure code")
	case !hasWords(strings.ReplaceAll(rest, question, "")):
		refusal = RefuseFinally(ReplyStale, "the reply only echoes the prompt")
	default:
		return nil
	}
	refusal.Detail = reply
	return refusal
}

// unspaced is the same however a terminal has wrapped the text.
func unspaced(text string) string { return strings.Join(strings.Fields(text), "") }

func hasWords(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsSpace(r) && !strings.ContainsRune("*_`.:\"'>●", r)
	})
}
