package architecture

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
)

// The font is monospaced, so that a text's width is known without measuring it.
const columns, columnWidth, lineHeight, padding = 24, 8.0, 18.0, 14.0

const diamondMark = "◇"

var colours = map[string][2]string{
	"blue":   {"#e7f0ff", "#2f62c4"},
	"purple": {"#f1e9ff", "#7442c8"},
	"green":  {"#e4f7ea", "#21834a"},
	"amber":  {"#fff3d9", "#a86c00"},
	"red":    {"#ffe8e6", "#c2362c"},
	"dim":    {"#f1f2f4", "#6b7280"},
}

func (c component) colours() [2]string { return colours[cmp.Or(c.Color, "blue")] }
func (c component) isDiamond() bool    { return strings.HasPrefix(c.Label, diamondMark) }

func (c component) heading() string {
	return strings.TrimSpace(strings.TrimPrefix(c.title(), diamondMark))
}

func (c component) details() string {
	return strings.Join(slices.DeleteFunc([]string{c.Tech, c.Latency}, func(s string) bool { return s == "" }), " · ")
}

// span is a text's width. Characters from the CJK blocks on take two columns.
func span(text string) (width float64) {
	for _, r := range text {
		width += columnWidth
		if r >= 0x2E80 {
			width += columnWidth
		}
	}
	return width
}

func wrap(text string) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		for part := range slices.Chunk([]rune(word), columns) {
			if last := len(lines) - 1; last >= 0 && span(lines[last]+" "+string(part)) <= columns*columnWidth {
				lines[last] += " " + string(part)
			} else {
				lines = append(lines, string(part))
			}
		}
	}
	return lines
}

func (c component) size() (width, height float64) {
	lines := append(wrap(c.heading()), wrap(c.details())...)
	for _, line := range lines {
		width = max(width, span(line))
	}
	height = float64(len(lines)) * lineHeight
	if c.isDiamond() {
		return 1.6*width + 2*padding, 2.6*height + 2*padding
	}
	return max(width, 72) + 2*padding, height + 2*padding
}

func escaped(text string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(text))
	return out.String()
}

func (a architecture) svg() []byte {
	boxes, routes, width, height := a.layout()
	var body, labels bytes.Buffer
	for i, route := range routes {
		path, x, y := trace(route)
		fmt.Fprintf(&body, `<path d="%s" fill="none" stroke="#59616e" stroke-width="1.5" marker-end="url(#arrow)"/>`+"\n", path)
		if label := a.Connections[i].Label; label != "" {
			x = max(x, span(label)/2)
			width = max(width, x+span(label)/2)
			fmt.Fprintf(
				&labels,
				`<text x="%.0f" y="%.0f" font-size="12" fill="#3c434d" stroke="#fff" stroke-width="6" paint-order="stroke">%s</text>`+"\n",
				x,
				y+4,
				escaped(label),
			)
		}
	}
	for _, b := range boxes {
		b.draw(&body)
	}
	width = max(width, span(a.Name)*1.4+2*margin)
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" role="img" `+
		`font-family="ui-monospace, Menlo, 'DejaVu Sans Mono', monospace" font-size="13" text-anchor="middle">
<title>%s</title>
<marker id="arrow" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="7" markerHeight="7" orient="auto"><path d="M0 0L10 5L0 10z" fill="#59616e"/></marker>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="50%%" y="40" font-size="18" font-weight="bold" fill="#171b21">%[3]s</text>
%s%s</svg>
`, width, height, escaped(a.Name), &body, &labels)
}

func (b *box) draw(out *bytes.Buffer) {
	c := b.component
	paint := fmt.Sprintf(`fill="%s" stroke="%s" stroke-width="1.5"`, c.colours()[0], c.colours()[1])
	fmt.Fprintf(out, "<g><title>%s</title>\n", escaped(strings.TrimSpace(strings.Join(append([]string{c.ID, c.Description}, c.Files...), "\n"))))
	if c.isDiamond() {
		fmt.Fprintf(
			out,
			`<path d="M%.0f %.0fl%.0f %.0fl-%.0[3]f %.0[4]fl-%.0[3]f -%.0[4]fz" %s/>`+"\n",
			b.x,
			b.y-b.height/2,
			b.width/2,
			b.height/2,
			paint,
		)
	} else {
		fmt.Fprintf(
			out,
			`<rect x="%.0f" y="%.0f" width="%.0f" height="%.0f" rx="8" %s/>`+"\n",
			b.x-b.width/2,
			b.y-b.height/2,
			b.width,
			b.height,
			paint,
		)
	}
	heading := wrap(c.heading())
	lines := append(heading, wrap(c.details())...)
	for i, line := range lines {
		style := `font-weight="bold" fill="#171b21"`
		if i >= len(heading) {
			style = `font-size="12" fill="#4b535f"`
		}
		fmt.Fprintf(
			out,
			`<text x="%.0f" y="%.0f" %s>%s</text>`+"\n",
			b.x,
			b.y+(float64(i)-float64(len(lines)-1)/2)*lineHeight+4,
			style,
			escaped(line),
		)
	}
	out.WriteString("</g>\n")
}

// port is where a line leaves the top (side -1) or the bottom (side 1) of a box, leaning towards x.
func (b *box) port(side, towards, shift float64) (x, y float64) {
	lean := max(-b.width/3, min(b.width/3, (towards-b.x)/5+shift))
	y = b.height / 2
	if b.component != nil && b.component.isDiamond() {
		y *= 1 - math.Abs(lean)/(b.width/2)
	}
	return b.x + lean, b.y + side*y
}

// trace returns a connection's path, and a place for its label.
func trace(route []*box) (path string, labelX, labelY float64) {
	from := route[0]
	to := route[len(route)-1]
	if from.row == to.row {
		x1, y1 := from.port(1, to.x, -14)
		x2, y2 := to.port(1, from.x, 14)
		low := max(y1, y2) + gapY*0.6
		return fmt.Sprintf("M%.0f %.0fC%.0f %.0f %.0f %.0f %.0f %.0f", x1, y1, x1, low, x2, low, x2, y2), (x1 + x2) / 2, low - gapY*0.15
	}
	// A line that goes up keeps to the side, and has its label nearer its start, clear of one that comes down.
	down := 1.0
	shift := 0.0
	along := 0.4
	if to.row < from.row {
		down = -1
		shift = 28
		along = 0.3
	}
	for i := 1; i < len(route); i++ {
		x1, y1 := route[i-1].port(down, route[i].x, shift)
		x2, y2 := route[i].port(-down, route[i-1].x, shift)
		verb := "L"
		if i == 1 {
			verb = "M"
			labelX = x1 + (x2-x1)*along
			labelY = y1 + (y2-y1)*along
		}
		path += fmt.Sprintf("%s%.0f %.0fC%.0f %.0f %.0f %.0f %.0f %.0f", verb, x1, y1, x1, (y1+y2)/2, x2, (y1+y2)/2, x2, y2)
	}
	return path, labelX, labelY
}

// entities leaves Mermaid nothing to take for syntax, Markdown or HTML.
func entities(text string) string {
	var out strings.Builder
	for _, r := range strings.Join(strings.Fields(text), " ") {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == ' ' {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}

func (a architecture) mermaid() []byte {
	out := []byte("flowchart TD\n")
	for i, c := range a.Components {
		label := entities(cmp.Or(c.heading(), c.ID))
		form := `  n%d["%s"]`
		if c.details() != "" {
			label += "<br>" + entities(c.details())
		}
		if c.isDiamond() {
			form = `  n%d{"%s"}`
		}
		out = fmt.Appendf(out, form+"\n  style n%[1]d fill:%[3]s,stroke:%s,color:#171b21\n", i, label, c.colours()[0], c.colours()[1])
	}
	for _, c := range a.Connections {
		label := entities(c.Label)
		if label != "" {
			label = `|"` + label + `"|`
		}
		out = fmt.Appendf(out, "  n%d -->%s n%d\n", c.from, label, c.to)
	}
	return out
}
