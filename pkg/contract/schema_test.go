package contract_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
)

const published = "../../docs/contract.schema.json"

func TestThePublishedSchemaAgreesWithTheReader(t *testing.T) {
	if text, _ := os.ReadFile(published); !bytes.Equal(text, contract.JSONSchema()) {
		t.Fatal("it is out of date: go run ./cmd/tau-run schema > docs/contract.schema.json")
	}
	schema, err := jsonschema.NewCompiler().Compile(published)
	if err != nil {
		t.Fatal(err)
	}
	agree := func(d *document.Document, valid bool) {
		bySchema := schema.Validate(d.Plain(d.Root))
		if c, found := contract.FromDocument(d, contract.Options{NoFiles: true, Preview: true}); (bySchema == nil) != valid || (c != nil) != valid {
			t.Errorf("%s %.200q\nthe schema says: %v\nthe reader says: %v", d.Path, d.Raw, bySchema, found)
		}
	}
	for _, pattern := range []string{"../../testdata/interop/*/contract.*", "../../testdata/interop/*/spec.json", "../../contracts/*.yaml"} {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Errorf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			agree(document.Read(path), true)
		}
	}
	agree(document.Parse("c.json", []byte(same["c.json"])), true)
	for _, node := range []string{
		"{id: a, run: x, typo: 1}", "{id: a, run: x, max_attempts: 0}", "{run: x}", "{id: a, run: [x]}",
		"{id: a, run: x, route: {mode: some}}", "{id: a, run: x, checks: [{name: c}]}", "{id: a, run: x, skill: {a: b}}",
	} {
		agree(document.Parse("c.yaml", []byte(yamlHead+"nodes: ["+node+"]")), false)
	}
}
