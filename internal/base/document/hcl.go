package document

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

const (
	maxOperators = 1000
	escapeIt     = "HCL reads ${ and %{ itself: write $${ or %%{ to keep them, or keep the text in a file and use file(\"...\")."
)

// listBlocks are the blocks that repeat, with the key that takes their label.
// `node "a" {}` is an item of `nodes` with id "a".
var listBlocks = map[string]string{
	"node":     "id",
	"edge":     "",
	"check":    "name",
	"variable": "name",
	"seat":     "name",
	"executor": "name",
	"schedule": "name",
	"tickets":  "repo",
}

func parseHCL(d *Document) *Value {
	if at, deep := overNested(d.text); deep {
		d.tooDeep(at)
		return nil
	}
	file, diags := hclsyntax.ParseConfig(d.text, d.Path, hcl.InitialPos)
	if at := paddedHeredoc.FindIndex(d.text); at != nil && diags.HasErrors() {
		d.Error(
			Pos{Line: 1 + bytes.Count(d.text[:at[0]], []byte("\n"))},
			"syntax_error",
			"a space follows the heredoc's marker",
			"End the line right after the marker.",
		)
		return nil
	}
	parsed := true
	for _, diag := range diags {
		if diag.Summary == "Attribute redefined" {
			d.Error(hclPos(*diag.Subject), "duplicate_key", "duplicate key: "+diag.Detail, "Keep one of them.")
			continue
		}
		d.hclError("syntax_error", Pos{}, diag)
		parsed = false
	}
	if !parsed {
		return nil
	}
	root := d.body(file.Body.(*hclsyntax.Body), Pos{Line: 1}, "", "")
	if len(root.Fields) == 0 && len(d.Diagnostics) == 0 {
		d.empty()
		return nil
	}
	return root
}

// paddedHeredoc is a mistake that cannot be seen, and that HCL does not name.
var paddedHeredoc = lazy.Regexp(`(?m)= *<<-?\w+[ \t]+\r?$`)

func hclPos(r hcl.Range) Pos { return Pos{r.Start.Line, r.Start.Column} }

func (d *Document) hclError(code string, at Pos, diag *hcl.Diagnostic) {
	if diag.Subject != nil {
		at = hclPos(*diag.Subject)
	}
	message := diag.Summary
	suggestion := diag.Detail
	if strings.HasPrefix(diag.Summary, "Invalid function") || strings.HasPrefix(diag.Summary, "Error in function") {
		message = diag.Detail
		suggestion = "Check the function's arguments."
	}
	if line := string(d.line(at.Line)); strings.Contains(line, "${") || strings.Contains(line, "%{") {
		suggestion += "\n" + escapeIt
	}
	d.Error(at, code, message, suggestion)
}

// overNested finds source that would overflow the stack of HCL's recursive
// parser or evaluator, which recover cannot catch. Operator chains recurse too.
func overNested(src []byte) (Pos, bool) {
	// A short prefix settles the common case without lexing megabytes.
	if prefix := 64 << 10; len(src) > prefix {
		if at, deep := overNested(src[:prefix]); deep {
			return at, true
		}
	}
	tokens, _ := hclsyntax.LexConfig(src, "", hcl.InitialPos)
	operators := []int{0} // These are counted in the current expression of each open bracket.
	for _, t := range tokens {
		top := len(operators) - 1
		switch t.Type {
		case hclsyntax.TokenOBrack, hclsyntax.TokenTemplateControl:
			operators[top]++
			operators = append(operators, 0)
		case hclsyntax.TokenOBrace, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			operators = append(operators, 0)
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			operators = operators[:max(top, 1)]
			continue
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			operators[top] = 0
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash,
			hclsyntax.TokenPercent, hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp,
			hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan,
			hclsyntax.TokenGreaterThanEq:
			operators[top]++
		}
		if len(operators) > MaxDepth || operators[top] > maxOperators {
			return hclPos(t.Range), true
		}
	}
	return Pos{}, false
}

// ParseExpression parses the source of one HCL expression.
func ParseExpression(source string) (hclsyntax.Expression, error) {
	src := []byte(source + "\n")
	if _, deep := overNested(src); deep {
		return nil, fmt.Errorf("it is nested more than %d deep", MaxDepth)
	}
	expr, diags := hclsyntax.ParseExpression(src, "", hcl.InitialPos)
	return expr, ExpressionError(diags)
}

// ExpressionError is HCL's first complaint about an expression, without a position.
func ExpressionError(diags hcl.Diagnostics) error {
	if !diags.HasErrors() {
		return nil
	}
	return fmt.Errorf("%s", strings.TrimSuffix(cmp.Or(diags[0].Detail, diags[0].Summary), "."))
}

func (d *Document) body(b *hclsyntax.Body, at Pos, labelKey, label string) *Value {
	o := d.newObject(at)
	if labelKey != "" {
		o.add(at, labelKey, &Value{Pos: at, Kind: String, Text: label})
	}
	for _, attr := range slices.SortedFunc(maps.Values(b.Attributes), func(a, b *hclsyntax.Attribute) int {
		return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte
	}) {
		o.add(hclPos(attr.NameRange), attr.Name, d.expression(attr.Expr))
	}
	lists := map[string]*Value{}
	for _, block := range b.Blocks {
		at := hclPos(block.TypeRange)
		labelKey, repeats := listBlocks[block.Type]
		key := strings.TrimSuffix(block.Type, "s") + "s"
		repeats = repeats && (key != block.Type || len(block.Labels) > 0)
		if !repeats && len(block.Labels) > 0 {
			d.Error(at, "unknown_key", fmt.Sprintf("there is no %s block with a name", block.Type),
				d.Suggest(block.Type, maps.Keys(listBlocks), "Remove the name after "+block.Type+"."))
			continue
		}
		if !repeats {
			o.add(at, block.Type, d.body(block.Body, at, "", ""))
			continue
		}
		if len(block.Labels) != min(len(labelKey), 1) {
			form := block.Type + ` "name" { ... }`
			if labelKey == "" {
				form = block.Type + " { ... }"
			}
			d.Error(at, "syntax_error", "the "+block.Type+" block has the wrong number of labels", "Write "+form+".")
			continue
		}
		list := lists[block.Type]
		if list == nil {
			list = &Value{Pos: at, Kind: List}
			lists[block.Type] = list
			o.add(at, key, list)
		}
		list.Items = append(list.Items, d.body(block.Body, at, labelKey, strings.Join(block.Labels, "")))
	}
	return o.Value
}

func (d *Document) expression(expr hclsyntax.Expression) *Value {
	return &Value{Pos: hclPos(expr.Range()), Kind: Expression, HCL: expr, Text: string(expr.Range().SliceBytes(d.text))}
}
