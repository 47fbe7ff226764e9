package chat

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// smallestWindow is the least context that a server gives a model.
const smallestWindow = 2048

// slack is how many tokens a server may add to a prompt that it has cut to its window.
const slack = 4

var (
	word = lazy.Regexp(`[\pL\pN]+`)
	// piece is what most tokenizers make at least one token of.
	piece = lazy.Regexp(`[^\r\n\pL\pN]?\pL+|\pN{1,3}| ?[^\s\pL\pN]+[\r\n]*|\s+`)
)

// wasCut reports whether the server has counted too few tokens to have shown the model all of a conversation.
func (c *Client) wasCut(ctx context.Context, talk *Conversation, counted int64) (bool, error) {
	var all strings.Builder
	for _, m := range talk.messages() {
		all.WriteString(m.Content + "\n")
	}
	text := all.String()
	switch {
	case counted == 0 || len(text) < 2*smallestWindow:
		return false, nil
	case isTooFew(text, counted):
		return true, nil
	case mayBeTheWindow(text, counted):
		return c.countsTheSame(ctx, talk, counted)
	}
	return false, nil
}

// isTooFew goes by the words, as hardly a token holds two.
func isTooFew(text string, counted int64) bool {
	words := int64(len(word.FindAllStringIndex(text, -1)))
	return words > smallestWindow/4 && counted < words*9/10
}

// mayBeTheWindow reports whether a count is low or round, as it is when a prompt has been cut to the model's context.
func mayBeTheWindow(text string, counted int64) bool {
	if counted < smallestWindow/2 || counted > int64(len(text)) {
		return false
	}
	isNear := func(step int64) bool { return (counted+slack)%step <= 2*slack }
	return isNear(1024) || isNear(1000) || counted < int64(len(piece.FindAllStringIndex(text, -1)))
}

// countsTheSame settles a doubt, whatever the tokenizer. It sends a longer prompt, which a server that cuts counts as no longer.
func (c *Client) countsTheSame(ctx context.Context, talk *Conversation, counted int64) (bool, error) {
	const fillerWords = 32
	longer := *talk
	longer.Opening = slices.Clone(talk.Opening)
	longer.Opening[len(longer.Opening)-1].Content += strings.Repeat(" filler", fillerWords)
	// The limit for the reply stays, as a server may take that from the window.
	body := c.encode(&longer)
	t, err := c.takeTurn(ctx, body)
	// A server that refuses a long prompt does not cut one.
	if _, isRefused := errors.AsType[*overflow](err); isRefused {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	isSame := counted-slack <= t.input && t.input <= counted+slack
	c.count(t, len(body))
	return isSame, nil
}
