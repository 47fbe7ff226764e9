package contract

import (
	"encoding/json"

	"github.com/tau-run/tau-run/internal/base/document"
)

// JSONSchema describes both dialects for editors.
func JSONSchema() []byte {
	text, _ := json.MarshalIndent(document.Schema{
		"$schema": "https://json-schema.org/draft/2020-12/schema",
		"title":   "tau-run contract",
		"if": document.Schema{
			"required":   []string{"schema"},
			"properties": document.Schema{"schema": document.Schema{"const": SchemaGeneric}},
		},
		"then": document.SchemaOf[genericSpec](),
		"else": document.SchemaOf[Contract](),
	}, "", "  ")
	return append(text, '\n')
}
