package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func testScope() *hcl.EvalContext {
	names := make([]any, 20_000)
	for i := range names {
		names[i] = fmt.Sprint("name-", i/2)
	}
	return &hcl.EvalContext{
		Variables: map[string]cty.Value{
			"names": ToCty(names, nil),
			"text":  cty.StringVal(strings.Repeat("a", 100_000)),
			"rows":  ToCty([]any{map[string]any{"id": "a"}, map[string]any{"id": "b"}}, nil),
		},
		Functions: map[string]function.Function{
			"distinct":   DistinctFunc,
			"format":     stdlib.FormatFunc,
			"join":       stdlib.JoinFunc,
			"jsondecode": stdlib.JSONDecodeFunc,
			"length":     stdlib.LengthFunc,
			"range":      stdlib.RangeFunc,
			"replace":    stdlib.ReplaceFunc,
			"sort":       stdlib.SortFunc,
			"split":      stdlib.SplitFunc,
			"try":        tryfunc.TryFunc,
		},
	}
}

func evaluateWithin(t *testing.T, b *Budget, source string) (any, error) {
	t.Helper()
	expr, err := ParseExpression(source)
	if err != nil {
		t.Fatal(err)
	}
	value, diags := b.Evaluate(expr, testScope())
	return FromCty(value, nil), ExpressionError(diags)
}

func TestABudgetChangesNoValue(t *testing.T) {
	for _, source := range []string{
		`{a = 1, "b" = 2, (rows[0].id) = 3, "c${1 + 1}" = -4}`,
		`[for i, row in rows : "${i}:${row.id}" if i > 0]`,
		`{for row in rows : "all" => row.id...}`,
		`rows[*].id`,
		`"%{for row in rows}${row.id},%{endfor}%{if true}!%{endif}"`,
		`"${rows}"`,
		`try(rows[5].id, (rows)[1].id)`,
		`length(rows) == 2 ? [1] : ["a", "b"]`,
		`format("%05d %[1]s %%", ["7"]...)`,
		`join("-", split(",", replace("a,b", "a", "c")))`,
		`"12" % 5`,
		`rows[0].missing`,
	} {
		want, wantErr := evaluateWithin(t, nil, source)
		got, err := evaluateWithin(t, NewBudget(ExpressionSteps), source)
		if !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Errorf("%s gives %v and %v, want %v and %v", source, got, err, want, wantErr)
		}
	}
}

func TestLongListsFitTheBudget(t *testing.T) {
	for source, want := range map[string]string{
		`length(distinct(names))`:              "10000",
		`length(sort(names))`:                  "20000",
		`length(split(",", join(",", names)))`: "20000",
		`length(true ? names : [])`:            "20000",
		`length([for n in names : "${n}.go"])`: "20000",
		`distinct([2, 1, 2, 3, 1])`:            "[2 1 3]",
	} {
		if got, err := evaluateWithin(t, NewBudget(ExpressionSteps), source); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s gives %v and %v, want %s", source, got, err, want)
		}
	}
}

func TestWhatWouldTakeAllTimeOrMemoryIsRefused(t *testing.T) {
	doubled := func(pair string) string {
		source := "x40"
		for i := 40; i > 0; i-- {
			source = fmt.Sprintf("[for x%d in [%s] : %s]", i, strings.ReplaceAll(pair, "X", fmt.Sprint("x", i-1)), source)
		}
		return `[for x0 in ["a"] : ` + source + "]"
	}
	for name, source := range map[string]string{
		"a width":                 `format("%9999999999s", "a")`,
		"a precision":             `format("%.9999999999f", 1)`,
		"an argument repeated":    `format(replace(text, "a", "%[1]s"), text)`,
		"a replacement":           `replace(text, "a", text)`,
		"a separator":             `join(text, names)`,
		"loops":                   `[for a in range(1000) : [for b in range(1000) : [for c in range(1000) : 1]]]`,
		"loops that keep nothing": `[for a in names : [for b in names : 1 if false]]`,
		"loops in try":            `try([for a in names : [for b in names : 1]], 1)`,
		"text that doubles":       doubled(`"${X}${X}"`),
		"a list that doubles":     doubled(`[X, X]`),
		"a long number":           `"a${1e99999999}"`,
		"text as a long number":   `"1e99999999" % 7`,
		"an endless number":       `jsondecode("1e999999999") % 7`,
		"deep JSON":               `jsondecode(replace(text, "a", "["))`,
	} {
		t.Run(name, func(t *testing.T) {
			// A tenth of the usual budget keeps the test short.
			if _, err := evaluateWithin(t, NewBudget(ExpressionSteps/10), source); err == nil || !strings.Contains(err.Error(), "million steps") {
				t.Errorf("got %.200v", err)
			}
		})
	}
}

func TestIndentIsThatOfTheLibraryToItsDepth(t *testing.T) {
	for _, compact := range []string{`{}`, `[[],{},[1]]`, `{"a\\":"{,:\"]","b":{"c":[1,null]}}`, `"text"`} {
		var want bytes.Buffer
		if err := json.Indent(&want, []byte(compact), "", "  "); err != nil {
			t.Fatal(err)
		}
		if got := Indent([]byte(compact)); string(got) != want.String() {
			t.Errorf("got %s, want %s", got, &want)
		}
	}
}
