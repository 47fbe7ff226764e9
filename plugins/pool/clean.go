package pool

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/tau-run/tau-run/internal/logs"
)

var (
	debris = regexp.MustCompile(`^(` + strings.Join([]string{
		`[❯›⎿\x{2800}-\x{28FF}].*`, // prompts, tool output and spinners
		`[─━]{4,}`,
		`(⏵+ *)?bypass permissions( on\b.*)?`,
		`[✻✶✳✢✽∴] .*`, // thinking
		`● \w+\(.*\)`,
		`[↑↓ ]*[\d.,]+[kM]? tokens( *[·|].*)?`,
		`(- )?(/?prp-[\w-]+[, ]*)+`,
		`⚠\x{FE0F}? +MCP.*`,
		`[\w.-]+( \w+)? · [~/]\S*`, // model and folder
	}, "|") + `)$`)
	fenceLine = regexp.MustCompile("^(?:● )?(`{3,}|~{3,})([^`]*)$")
	echoStart = regexp.MustCompile(`^[\s❯›]*(\[Asked by [^\]]*\])?`)
)

// cutEcho removes the instruction from the start of text, however the terminal has wrapped it.
func cutEcho(text, instruction string) string {
	rest, found := text[len(echoStart.FindString(text)):], false
	for word := range strings.FieldsSeq(instruction) {
		if rest, found = strings.CutPrefix(strings.TrimLeftFunc(rest, unicode.IsSpace), word); !found {
			return text
		}
	}
	if line, after, _ := strings.Cut(rest, "\n"); found && strings.TrimSpace(line) == "" {
		return after
	}
	return text
}

// clean drops the lines that a terminal adds to an answer. It changes no line, and leaves code blocks whole.
func clean(screen, instruction string) string {
	var kept []string
	fence, inBox := "", false
	for rest := logs.WithoutColours(screen); rest != ""; {
		if len(kept) == 0 {
			rest = cutEcho(rest, instruction)
		}
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		bare := strings.TrimSpace(line)
		marker := fenceLine.FindStringSubmatch(bare)
		wasInBox := inBox
		inBox = fence == "" && (strings.HasPrefix(bare, "╭") || inBox && strings.HasPrefix(bare, "│"))
		switch {
		case fence != "":
			if marker != nil && marker[2] == "" && strings.HasPrefix(marker[1], fence) {
				fence = ""
			}
		case marker != nil:
			fence = marker[1]
		case inBox, wasInBox && strings.HasPrefix(bare, "╰"), debris.MatchString(bare), bare == "" && len(kept) == 0:
			continue
		}
		kept = append(kept, line)
	}
	return strings.TrimRightFunc(strings.Join(kept, "\n"), unicode.IsSpace)
}
