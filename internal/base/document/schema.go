package document

import (
	"reflect"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// CompileSchema compiles someone else's JSON Schema, whose $ref may not read a file or a URL.
func CompileSchema(schema any) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource("urn:schema", schema); err != nil {
		return nil, err
	}
	return compiler.Compile("urn:schema")
}

// Schema is a JSON Schema.
type Schema map[string]any

// SchemaOf describes what Decode accepts for T, from the same tags.
func SchemaOf[T any]() Schema { return schemaOf(reflect.TypeFor[T](), rules{}) }

func schemaOf(t reflect.Type, r rules) Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if custom, ok := reflect.New(t).Interface().(Decodable); ok {
		return custom.JSONSchema()
	}
	switch t.Kind() {
	case reflect.Struct:
		return structSchema(t)
	case reflect.Slice:
		s := Schema{"type": "array"}
		if r.required {
			s["minItems"] = 1
			r.required = false
		}
		s["items"] = schemaOf(t.Elem(), r)
		return s
	case reflect.Map:
		return Schema{"type": "object", "additionalProperties": schemaOf(t.Elem(), r)}
	case reflect.Interface:
		return Schema{}
	case reflect.Bool:
		return Schema{"type": "boolean"}
	case reflect.String:
		return stringSchema(r)
	case reflect.Float64:
		return numberSchema("number", r)
	}
	return numberSchema("integer", r)
}

func structSchema(t reflect.Type) Schema {
	properties := Schema{}
	s := Schema{"type": "object", "properties": properties, "additionalProperties": false}
	var required []string
	for _, f := range fieldsOf(t) {
		property := schemaOf(f.typ, f.rules)
		if f.doc != "" {
			property["description"] = f.doc
		}
		properties[f.key] = property
		if f.required {
			required = append(required, f.key)
			s["required"] = required
		}
	}
	if limited, ok := reflect.New(t).Interface().(Unsupported); ok {
		for _, key := range limited.UnsupportedKeys() {
			properties[key] = Schema{"const": false}
		}
	}
	return s
}

func stringSchema(r rules) Schema {
	switch {
	case r.oneOf != nil:
		return Schema{"enum": r.oneOf}
	case r.scalars:
		return Schema{"type": []string{"string", "number", "boolean"}}
	case r.required:
		return Schema{"type": "string", "minLength": 1}
	}
	return Schema{"type": "string"}
}

func numberSchema(kind string, r rules) Schema {
	s := Schema{"type": kind}
	if r.positive {
		s["exclusiveMinimum"] = 0
	}
	if r.min != nil {
		s["minimum"] = *r.min
	}
	if r.max != nil {
		s["maximum"] = *r.max
	}
	return s
}
