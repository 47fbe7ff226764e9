package contract

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tau-run/tau-run/internal/base/document"
)

var (
	statuses     = []string{"PASS", "REVISE", "FAIL", "BLOCKED"}
	resultFields = []string{"status", "summary", "output", "code"}
)

// reader is an expression of one node that reads another's result.
type reader struct {
	*Vertex
	at document.Pos
}

func (l *loader) checkExpressions(g *Graph) {
	readers := map[*Vertex][]reader{}
	l.bound.Files = map[string]string{}
	l.bound.Globs = map[string][]string{} // The run needs only those bound below.
	for _, v := range g.Vertices {
		names := []string{"var", "node"}
		if items, known := l.checkExpr(v.ForEach, "for_each", names); known {
			l.checkItems(v.Node, items)
		}
		if v.ForEach != nil {
			names = append(names, "each")
		}
		for _, e := range v.Inputs.all() {
			l.checkExpr(e, "inputs", names)
		}
		for _, e := range append(v.Inputs.all(), v.ForEach) {
			for _, reference := range e.references() {
				if source := g.ByID[step(reference, 1)]; reference.RootName() == "node" && source != nil {
					readers[source] = append(readers[source], reader{v, e.at})
				} else if reference.RootName() == "node" {
					l.checkExists(g, e.at, step(reference, 1))
				}
			}
		}
	}
	for _, source := range g.Vertices {
		l.checkReaders(source, readers[source])
	}
	for _, e := range l.c.Edges {
		if value, known := l.checkExpr(e.When, "when", []string{"var", "result"}); known && typeOf(value) != "a boolean" {
			l.Error(
				e.When.at,
				"wrong_type",
				"when must be true or false",
				`In HCL write it without quotes around it: when = result.status == "PASS".`,
			)
		}
	}
}

func (l *loader) checkItems(n *Node, value any) {
	if items, isList := value.([]any); !isList {
		l.Error(n.ForEach.at, "wrong_type", "for_each must be a list", "Write [...], or an expression that gives a list.")
	} else if n.Works() && len(items) > n.MaxItems {
		l.Error(n.ForEach.at, "too_many_items", fmt.Sprintf("for_each has %d items, and max_items is %d", len(items), n.MaxItems), "Raise max_items.")
	}
}

// checkReaders refuses a reference to a result that need not be there yet.
func (l *loader) checkReaders(source *Vertex, readers []reader) {
	if len(readers) == 0 {
		return
	}
	last := slices.MaxFunc(readers, func(a, b reader) int { return a.rank - b.rank })
	after := distances(source, last.Vertex, func(*Link) bool { return true })
	for _, r := range readers {
		if after[r.Vertex] == 0 && !slices.ContainsFunc(r.backIn, func(link *Link) bool { return link.From == source }) {
			l.Error(r.at, "missing_dependency", fmt.Sprintf("node %q reads the result of %q, which does not come before it", r.ID, source.ID),
				fmt.Sprintf("Add %q to its depends_on.", source.ID))
		}
	}
}

// checkExpr checks an expression that sees the given names, and returns its value if that is known already.
func (l *loader) checkExpr(e *Expr, key string, names []string) (value any, known bool) {
	if e == nil || e.parsed == nil {
		if e == nil || e.Source != "" {
			return nil, false
		}
		return e.Literal, true
	}
	before := len(l.Diagnostics)
	l.evaluating = e.at
	l.Lint(e.at, e.parsed)
	for _, reference := range e.references() {
		l.checkReference(e, reference, key, names)
	}
	e.visit(func(n hclsyntax.Node) {
		switch n := n.(type) {
		case *hclsyntax.FunctionCallExpr:
			l.checkCall(e, n, key)
		case *hclsyntax.BinaryOpExpr:
			l.checkStatusWord(e, n.LHS, n.RHS)
			l.checkStatusWord(e, n.RHS, n.LHS)
		}
	})
	if l.Diagnostics[before:].HasErrors() {
		return nil, false
	}
	unknowns := l.Scope.NewChild()
	unknowns.Variables = map[string]cty.Value{"node": cty.DynamicVal, "each": cty.DynamicVal, "result": cty.DynamicVal}
	evaluated, diags := l.Budget().Evaluate(e.parsed, unknowns)
	if err := document.ExpressionError(diags); err != nil {
		l.Error(e.at, "invalid_expression", fmt.Sprintf("%s: %v", key, err), "See Values in docs/contracts.md.")
		return nil, false
	}
	return document.FromCty(evaluated, nil), evaluated.IsWhollyKnown()
}

func (l *loader) checkReference(e *Expr, reference hcl.Traversal, key string, names []string) {
	root := reference.RootName()
	field := step(reference, 1)
	fields := resultFields
	switch {
	case !slices.Contains(names, root):
		otherwise := "It can use " + strings.Join(names, ", ") + "."
		if !strings.EqualFold(l.Path[max(len(l.Path)-4, 0):], ".hcl") {
			otherwise += "\n" + quoteText
		}
		l.Error(e.at, "invalid_expression", fmt.Sprintf("%s does not know %q", key, root), l.Suggest(root, slices.Values(names), otherwise))
		return
	case root == "var":
		if field != "" && !l.Scope.Variables["var"].Type().HasAttribute(field) {
			l.UnknownVariable(e.at, field)
		}
		return
	case root == "node" && field == "":
		l.Error(e.at, "invalid_expression", "node must be followed by a node's id", "Write node.<id>.output.")
	case root == "node":
		field = step(reference, 2)
	case root == "each":
		fields = []string{"value", "index"}
	}
	if field != "" && !slices.Contains(fields, field) {
		l.Error(e.at, "invalid_expression", fmt.Sprintf("%s has no %q", root, field), l.OneOf(field, fields))
	}
}

// checkCall binds file(), glob() and env() now, wherever in the expression they are.
func (l *loader) checkCall(e *Expr, call *hclsyntax.FunctionCallExpr, key string) {
	_, exists := l.Scope.Functions[call.Name]
	_, pure := pureFunctions[call.Name]
	switch {
	case !exists:
		l.Error(
			e.at,
			"invalid_expression",
			fmt.Sprintf("there is no function %q", call.Name),
			l.OneOf(call.Name, slices.Sorted(maps.Keys(l.Scope.Functions))),
		)
	case pure:
	case call.Name == "env" && key != "inputs":
		l.Error(
			e.at,
			"env_not_allowed",
			key+" must give the same answer when the run is replayed, so it cannot use env()",
			"Declare a variable and pass --var.",
		)
	case slices.ContainsFunc(call.Variables(), func(r hcl.Traversal) bool { return r.RootName() != "var" }):
		l.Error(e.at, "invalid_expression", call.Name+"() is bound when the contract is read, so its argument can use only var",
			"Pass the name as an input, and let the node read it.")
	default:
		if _, diags := l.Budget().Evaluate(call, l.Scope); diags.HasErrors() {
			l.Error(e.at, "invalid_expression", document.ExpressionError(diags).Error(), relativePaths)
		}
	}
}

// checkStatusWord catches result.status != "pass", which would always hold.
func (l *loader) checkStatusWord(e *Expr, side, other hclsyntax.Expression) {
	reference, isReference := side.(*hclsyntax.ScopeTraversalExpr)
	if !isReference {
		return
	}
	at := map[string]int{"result": 1, "node": 2}[reference.Traversal.RootName()]
	if at == 0 || step(reference.Traversal, at) != "status" {
		return
	}
	value, _ := l.Budget().Evaluate(other, nil)
	if word, isText := document.FromCty(value, nil).(string); isText && !slices.Contains(statuses, word) {
		l.Error(e.at, "invalid_expression", fmt.Sprintf("a status is never %q", word), l.OneOf(word, statuses))
	}
}
