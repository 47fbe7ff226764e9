package source

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// Hunk is a run of lines that a change added, with what stood in their place.
type Hunk struct {
	// Line is the first added line, from 1, or the line that follows a removal.
	Line, Lines int
	Removed     string
}

// ChangedFile is a code file as a change left it.
type ChangedFile struct {
	Path, Content string
	Hunks         []Hunk
}

// Mutant is one small edit to a line that a change added.
type Mutant struct {
	File *ChangedFile
	Line int
	// Edit says what was done, for a person.
	Edit string

	kind        mutation
	start, end  int
	replacement string
	// nearTests is set if its hunk has a name that the new tests use.
	nearTests bool
}

// Content is the file with the edit made.
func (m Mutant) Content() string {
	return m.File.Content[:m.start] + m.replacement + m.File.Content[m.end:]
}

func (m Mutant) String() string { return fmt.Sprintf("%s:%d: %s", m.File.Path, m.Line, m.Edit) }

type mutation int

// The kinds take turns in this order, which starts with those that most often build.
const (
	flipped mutation = iota
	otherConstant
	emptyReturn
	droppedStatement
	hunkPutBack
)

var opposites = map[string]string{
	"==":    "!=",
	"!=":    "==",
	"===":   "!==",
	"!==":   "===",
	"<":     ">=",
	">=":    "<",
	">":     "<=",
	"<=":    ">",
	"&&":    "||",
	"||":    "&&",
	"and":   "or",
	"or":    "and",
	"+":     "-",
	"-":     "+",
	"*":     "+",
	"/":     "*",
	"+=":    "-=",
	"-=":    "+=",
	"true":  "false",
	"false": "true",
	"True":  "False",
	"False": "True",
}

// A line that starts with one of these declares something, or steers the code around it.
var notStatements = strings.Fields(`import from use package export pub mod class def func fn function type interface struct enum
	impl trait const let var val static public private protected case default else elif return # @ . } ) ] && || + - ? :`)

// Mutants returns every mutant of the files, in the order in which to try them. That depends only on the arguments.
// tests is what the change added to the test side: the code that it names goes first.
func Mutants(files []ChangedFile, tests string) []Mutant {
	testNames := map[string]bool{}
	for _, name := range identifier.FindAllString(tests, -1) {
		testNames[name] = true
	}
	var all []Mutant
	seed := sha256.New()
	for i := range files {
		seed.Write([]byte(files[i].Content))
		all = append(all, mutantsOf(&files[i], testNames)...)
	}
	random := rand.New(rand.NewChaCha8([32]byte(seed.Sum(nil))))
	random.Shuffle(len(all), func(i, j int) {
		all[i], all[j] = all[j], all[i]
	})
	return inTurns(all)
}

var identifier = lazy.Regexp(`[A-Za-z_]\w{2,}`)

// inTurns puts one mutant of each kind and file before the second of any. Those far from the tests get every third turn.
func inTurns(all []Mutant) []Mutant {
	type group struct {
		kind      mutation
		file      *ChangedFile
		nearTests bool
	}
	taken := map[group]int{}
	turns := map[Mutant]int{}
	for _, m := range all {
		g := group{m.kind, m.File, m.nearTests}
		taken[g]++
		turns[m] = taken[g]
		if !m.nearTests {
			turns[m] *= 3
		}
	}
	slices.SortStableFunc(all, func(a, b Mutant) int { return cmp.Or(turns[a]-turns[b], int(a.kind-b.kind)) })
	return all
}

// mutator makes the mutants of one file.
type mutator struct {
	*language
	file *ChangedFile
	// lines has the tokens of each line that is not test code.
	lines map[int][]token
	// offsets has where each line starts, and where the last one ends.
	offsets []int
	inline  []Inline
}

func mutantsOf(file *ChangedFile, testNames map[string]bool) (mutants []Mutant) {
	m := &mutator{language: languageOf(file.Path), file: file, lines: map[int][]token{}, offsets: []int{0, 0}}
	if m.language == nil {
		return nil
	}
	for line := range strings.Lines(file.Content) {
		m.offsets = append(m.offsets, m.offsets[len(m.offsets)-1]+len(line))
	}
	m.inline = InlineTests(file.Path, file.Content)
	for _, t := range m.tokens(file.Content) {
		if !m.touchesTests(t.start, t.end()) {
			m.lines[t.line] = append(m.lines[t.line], t)
		}
	}
	for _, hunk := range file.Hunks {
		found := m.putBack(hunk)
		nearTests := false
		for line := hunk.Line; line < hunk.Line+hunk.Lines; line++ {
			found = append(found, m.ofLine(m.lines[line])...)
			nearTests = nearTests || declaresAny(m.lines[line], testNames)
		}
		for _, mutant := range found {
			mutant.nearTests = nearTests
			mutants = append(mutants, mutant)
		}
	}
	return mutants
}

// declaresAny takes a name that is not a member of something, and that a bracket follows, for one that may be declared there.
func declaresAny(line []token, names map[string]bool) bool {
	for i := 1; i+1 < len(line); i++ {
		if line[i].kind == word && names[line[i].text] && line[i-1].text != "." && depthChange(line[i+1]) > 0 {
			return true
		}
	}
	return false
}

func (m *mutator) touchesTests(start, end int) bool {
	return slices.ContainsFunc(m.inline, func(piece Inline) bool { return start < piece.end && piece.start < end })
}

func (m *mutator) putBack(hunk Hunk) []Mutant {
	if hunk.Line < 1 || hunk.Line+hunk.Lines >= len(m.offsets) {
		return nil
	}
	start := m.offsets[hunk.Line]
	end := m.offsets[hunk.Line+hunk.Lines]
	var added []token
	for line := hunk.Line; line < hunk.Line+hunk.Lines; line++ {
		added = append(added, m.lines[line]...)
	}
	isWholeFile := end-start == len(m.file.Content)
	onlyComments := len(added) == 0 && hunk.Lines > 0 || joined(added) == joined(m.tokens(hunk.Removed))
	if isWholeFile && hunk.Removed == "" || onlyComments || m.touchesTests(start, end) {
		return nil
	}
	return []Mutant{{
		File:        m.file,
		Line:        hunk.Line,
		Edit:        "the hunk is put back",
		kind:        hunkPutBack,
		start:       start,
		end:         end,
		replacement: hunk.Removed,
	}}
}

func (m *mutator) ofLine(line []token) (mutants []Mutant) {
	if len(line) == 0 || slices.Contains([]string{"import", "from", "use", "package", "#", "@"}, line[0].text) {
		return nil
	}
	add := func(kind mutation, first, last token, replacement string) {
		old := m.file.Content[first.start:last.end()]
		edit := fmt.Sprintf("%.60s becomes %.60s", old, replacement)
		if kind == droppedStatement {
			edit = fmt.Sprintf("%.80s is dropped", old)
		}
		if old != replacement && !strings.Contains(old, "\n") {
			mutants = append(mutants, Mutant{
				File:        m.file,
				Line:        first.line,
				Edit:        edit,
				kind:        kind,
				start:       first.start,
				end:         last.end(),
				replacement: replacement,
			})
		}
	}
	for i, t := range line {
		if opposite := opposites[t.text]; opposite != "" && (t.kind == word || m.standsAlone(t) || joinsTwoValues(line, i)) {
			add(flipped, t, t, opposite)
		}
		if other := otherValue(t); other != "" && len(line) > 1 {
			add(otherConstant, t, t, other)
		}
	}
	if value := returnedValue(line); len(value) > 0 {
		add(emptyReturn, value[0], value[len(value)-1], m.null)
	}
	if isStatement(line) {
		add(droppedStatement, line[0], line[len(line)-1], m.nothing)
	}
	return mutants
}

// standsAlone tells an operator from the same sign in a type, a pointer or a negative number.
func (m *mutator) standsAlone(t token) bool {
	content := m.file.Content
	return len(t.text) > 1 || t.start > 0 && content[t.start-1] == ' ' && t.end() < len(content) && content[t.end()] == ' '
}

// joinsTwoValues finds arithmetic that is written without spaces, as gofmt writes f(n-1).
func joinsTwoValues(line []token, i int) bool {
	if i == 0 || i == len(line)-1 || !strings.Contains("+-*/", line[i].text) {
		return false
	}
	left, sign, right := line[i-1], line[i], line[i+1]
	// In []*T, the star makes a pointer.
	endsValue := left.kind != operator || left.text == ")" || left.text == "]" && sign.text != "*"
	startsValue := right.kind != operator || right.text == "("
	return endsValue && startsValue && left.end() == sign.start && sign.end() == right.start
}

func otherValue(t token) string {
	if n, err := strconv.Atoi(t.text); err == nil && t.kind == number {
		return strconv.Itoa(n + 1)
	}
	if quote := t.text[:1]; t.kind == text && quote != "r" && !strings.HasPrefix(t.text, quote+quote+quote) {
		return quote + "~" + quote
	}
	return ""
}

func isBalanced(line []token) bool {
	depth := 0
	for _, t := range line {
		depth += depthChange(t)
		if depth < 0 {
			return false
		}
	}
	return depth == 0
}

func returnedValue(line []token) []token {
	if line[0].text != "return" || !isBalanced(line) {
		return nil
	}
	if line[len(line)-1].text == ";" {
		line = line[:len(line)-1]
	}
	return line[1:]
}

func isStatement(line []token) bool {
	last := line[len(line)-1]
	ends := last.kind != operator || slices.Contains([]string{";", ")", "]", "++", "--"}, last.text)
	return ends && line[0].kind != text && isBalanced(line) && !slices.Contains(notStatements, line[0].text)
}
