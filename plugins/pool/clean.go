package pool

import (
	"strings"
	"unicode"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/logs"
)

var (
	debris = lazy.Regexp(`^(` + strings.Join([]string{
		`[⎿\x{2800}-\x{28FF}].*`, // tool output and spinners
		`[✻✶✳✢✽∴] .*`,            // thinking
		`● \w+\(.*\)`,
		`[↑↓] *[\d.,]+[kM]? tokens( *[·|].*)?`,
		`(- )?(/?prp-[\w-]+[, ]*)+`,
		`⚠\x{FE0F}? +MCP.*`,
	}, "|") + `)$`)
	frame = lazy.Regexp(`^([❯›].*|[─━]{4,}|(⏵+ *)?bypass permissions( on\b.*)?)$`)
	// A count, or a model and its folder, could be an answer anywhere but under the frame that follows one.
	statusBar = lazy.Regexp(`^([\d.,]+[kM]? tokens( *[·|].*)?|[\w.-]+( \w+)? · [~/]\S*)$`)
	fenceLine = lazy.Regexp("^(?:● )?(`{3,}|~{3,})([^`]*)$")
	echoStart = lazy.Regexp(`^[\s❯›]*(\[Asked by [^\]]*\])?`)
)

// cutEcho removes the instruction from the start of text, however the terminal has wrapped it.
func cutEcho(text, instruction string) string {
	rest := text[len(echoStart.FindString(text)):]
	found := false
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
	fence := ""
	inBox := false
	underFrame := false
	for rest := logs.WithoutColours(screen); rest != ""; {
		if len(kept) == 0 {
			rest = cutEcho(rest, instruction)
		}
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		bare := strings.TrimSpace(line)
		marker := fenceLine.FindStringSubmatch(bare)
		wasInBox := inBox
		inBox = fence == "" && (strings.HasPrefix(bare, "╭") && (len(kept) == 0 || underFrame) || inBox && strings.HasPrefix(bare, "│"))
		switch {
		case fence != "":
			if marker != nil && marker[2] == "" && strings.HasPrefix(marker[1], fence) {
				fence = ""
			}
		case marker != nil:
			fence = marker[1]
		case frame.MatchString(bare):
			underFrame = len(kept) > 0
			continue
		case underFrame && statusBar.MatchString(bare),
			inBox,
			wasInBox && strings.HasPrefix(bare, "╰"),
			debris.MatchString(bare),
			bare == "" && len(kept) == 0:
			continue
		}
		kept = append(kept, line)
		underFrame = underFrame && bare == ""
	}
	return strings.TrimRightFunc(strings.Join(kept, "\n"), unicode.IsSpace)
}
