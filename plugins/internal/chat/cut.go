package chat

import (
	"math/bits"
	"strings"
	"unicode"
)

// smallestWindow is the least context that a server gives a model.
const smallestWindow = 2048

// wasCut reports whether the server has counted too few tokens to have shown the model all of the messages.
func wasCut(messages []Message, counted int64) bool {
	size, words := 0, 0
	for _, m := range messages {
		size += len(m.Content)
		for range strings.FieldsFuncSeq(m.Content, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			words++
		}
	}
	if counted == 0 || size < 2*smallestWindow {
		return false
	}
	// Hardly a token holds two words.
	if words > smallestWindow/4 && counted < int64(words)*9/10 {
		return true
	}
	// A prompt that is only a little too long is cut to the window, which is a power of two.
	const slack, usualBytesPerToken = 4, 4
	window := int64(1) << (bits.Len64(uint64(counted+slack)) - 1)
	return window >= smallestWindow && counted-window <= slack && int64(size/usualBytesPerToken) > counted
}
