package contract

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/environ"
)

// Variable is a value that is given when the contract is run.
type Variable struct {
	document.Source
	Name        string `json:"name" is:"required"`
	Type        string `json:"type,omitempty" is:"oneof=string|number|bool|list|object" doc:"Default the type of default."`
	Default     any    `json:"default,omitempty" doc:"Without one the variable must be given."`
	Description string `json:"description,omitempty"`
}

// Typed is a variable as typed on a command line, to be read by its declared type.
type Typed string

var typeNames = map[string]string{
	"text":           "string",
	"a whole number": "number",
	"a fraction":     "number",
	"a boolean":      "bool",
}

func variableType(v any) string {
	switch v.(type) {
	case []any:
		return "list"
	case map[string]any:
		return "object"
	}
	return typeNames[typeOf(v)]
}

// bind sets up var, file, glob and env, before anything else is decoded.
func (l *loader) bind() {
	functions := maps.Clone(pureFunctions)
	functions["file"] = ofText(l.file)
	functions["glob"] = ofText(l.glob)
	functions["env"] = ofText(l.env)
	l.Scope = &hcl.EvalContext{Functions: functions, Variables: map[string]cty.Value{"var": cty.EmptyObjectVal}}

	var declared []Variable
	if variables := l.Root.Get("variables"); variables != nil {
		for _, v := range variables.Items {
			// Terraform's habit is the bare word: type = number.
			if t := v.Get("type"); t != nil && t.Kind == document.Expression && !strings.HasPrefix(t.Text, `"`) {
				t.Kind = document.String
				t.Text, _, _ = strings.Cut(strings.Replace(t.Text, "map(", "object(", 1), "(")
			}
		}
		l.Decode(variables, &declared)
	}
	values := map[string]cty.Value{}
	for _, v := range declared {
		if _, repeated := values[v.Name]; repeated {
			l.Error(v.At("name"), "duplicate_key", fmt.Sprintf("variable %q is declared twice", v.Name), "Keep one of them.")
		}
		values[v.Name] = l.variable(v)
	}
	for _, name := range slices.Sorted(maps.Keys(l.Vars)) {
		if _, known := values[name]; !known {
			l.Error(document.Pos{}, "unknown_variable", fmt.Sprintf("a value was given for %q, which the contract does not declare", name),
				l.Suggest(name, maps.Keys(values), fmt.Sprintf("Leave it out, or declare it: variable %q {}.", name)))
		}
	}
	l.Scope.Variables["var"] = cty.ObjectVal(values)
}

func (l *loader) variable(v Variable) cty.Value {
	if v.Has("default") {
		v.Default = l.Written(v.Raw("default"))
	}
	want := cmp.Or(v.Type, variableType(v.Default))
	value := l.Vars[v.Name]
	given := value != nil // A null is no value.
	if !given && v.Raw("default") == nil {
		l.missing(v.At("name"), "missing_variable", fmt.Sprintf("variable %q has no value", v.Name),
			fmt.Sprintf("Pass --var %s=VALUE, or give it a default.", v.Name))
		return cty.DynamicVal
	}
	if !given {
		value = v.Default
	}
	if text, typed := value.(Typed); typed {
		if want == "bool" {
			text = Typed(strings.ToLower(string(text))) // A spreadsheet writes TRUE.
		}
		if want == "" || want == "string" || document.UnmarshalJSON([]byte(text), &value) != nil {
			value = string(text)
		}
	}
	if kind := variableType(value); want == "string" && (kind == "number" || kind == "bool") {
		value = fmt.Sprint(value)
	}
	if want != "" && value != nil && variableType(value) != want || strings.Contains(jsonText(value), `\u0000env:`) {
		l.Error(v.At("name"), "wrong_type", fmt.Sprintf("variable %q must be a %s, not %.60s", v.Name, cmp.Or(want, "plain value"), jsonText(value)),
			"Write numbers, booleans, lists and objects as JSON.")
		return cty.DynamicVal
	}
	l.bound.Vars[v.Name] = value
	return document.ToCty(value, nil)
}

// missing reports a value that has to be there by the time the contract is run.
func (l *loader) missing(at document.Pos, code, message, suggestion string) {
	if l.Preview {
		l.Warn(at, code, message, suggestion)
	} else {
		l.Error(at, code, message, suggestion)
	}
}

func (l *loader) file(path string) (cty.Value, error) {
	if l.NoFiles {
		return cty.DynamicVal, nil
	}
	raw, err := document.ReadFile(l.resolve(path))
	if err == nil {
		raw, err = document.Text(raw)
	}
	if err != nil {
		return cty.NilVal, err
	}
	l.bound.Files[path] = string(raw)
	return cty.StringVal(string(raw)), nil
}

func (l *loader) glob(pattern string) (cty.Value, error) {
	if l.NoFiles {
		return cty.DynamicVal, nil
	}
	clean, err := cleanPattern(pattern)
	if err != nil {
		return cty.NilVal, err
	}
	root, err := os.OpenRoot(l.bound.Dir)
	if err != nil {
		return cty.NilVal, err
	}
	defer root.Close()
	names := []string{}
	err = doublestar.GlobWalk(root.FS(), clean, func(name string, entry fs.DirEntry) error {
		if entry.Type().IsRegular() && (Patterns{"**"}).Match(name) {
			names = append(names, name)
		}
		return nil
	}, doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cty.NilVal, err
	}
	if len(names) == 0 {
		l.Warn(
			l.evaluating,
			"no_matches",
			fmt.Sprintf("glob(%q) matches no file in %s", pattern, l.bound.Dir),
			`A pattern for every depth starts with "**/".`,
		)
	}
	slices.Sort(names)
	l.bound.Globs[pattern] = slices.Compact(names)
	return document.ToCty(l.bound.Globs[pattern], nil), nil
}

func (l *loader) env(name string) (cty.Value, error) {
	if !slices.Contains(l.bound.EnvNames, name) {
		l.bound.EnvNames = append(l.bound.EnvNames, name)
	}
	if !environ.Has(l.Environ, name) && !l.Preview && !l.LateEnv {
		return cty.NilVal, fmt.Errorf("the environment variable %s is not set", name)
	}
	return cty.StringVal(document.EnvReference(name)), nil
}

// resolve anchors a path at the contract's folder, or at the folder it was
// moved from when the path leads out of it.
func (l *loader) resolve(path string) string {
	if rest, underHome := strings.CutPrefix(path+"/", "~/"); underHome {
		return filepath.Join(environ.Get(l.Environ, "HOME"), rest)
	}
	switch {
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	case l.Origin != "" && !filepath.IsLocal(path):
		return filepath.Join(l.Origin, path)
	}
	return filepath.Join(l.bound.Dir, path)
}

// Declared returns the variables that a parsed file declares, and for each whether it must be given.
func Declared(d *document.Document) (isRequired map[string]bool) {
	isRequired = map[string]bool{}
	for _, v := range cmp.Or(d.Root.Get("variables"), &document.Value{}).Items {
		if name := v.Get("name"); name != nil {
			isRequired[name.Text] = v.Get("default") == nil
		}
	}
	return isRequired
}
