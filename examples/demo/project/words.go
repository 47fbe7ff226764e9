// Package words takes text apart.
package words

import "strings"

// Lines splits a text at its line ends.
func Lines(text string) []string {
	return strings.Split(text, "\n")
}

// Initials gives the first letter of each word.
func Initials(name string) string {
	initials := ""
	for _, word := range strings.Fields(name) {
		initials += word[:1]
	}
	return initials
}

// Count says how many words a text has.
func Count(text string) int {
	return len(strings.Split(text, " "))
}
