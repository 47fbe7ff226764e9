package edit

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"go.yaml.in/yaml/v3"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
)

// WithExpansion returns the contract's source with one more expansion.
func WithExpansion(c *contract.Contract, source []byte, more contract.Expansion) ([]byte, error) {
	expansions := append(slices.Clone(c.Expansions), more)
	return withKeys(c, source, contract.Fields(map[string]any{"expansions": expansions}))
}

// NextPath names a file for a later version: its own name with one mark in place of another. Beside the
// old one its relative paths still hold, but in an inbox it would run unread, so there it goes to the run's folder.
func NextPath(c *contract.Contract, runDir, oldMark, mark string) string {
	extension := filepath.Ext(c.Bound.Path)
	beside := c.Bound.Dir
	if c.Bound.Loose {
		beside = runDir
	}
	stem := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(c.Bound.Path), extension), oldMark)
	return filepath.Join(beside, strings.ReplaceAll(stem+mark+extension, "/", "-"))
}

func withKeys(c *contract.Contract, source []byte, keys map[string]any) ([]byte, error) {
	text, err := document.Text(source)
	if err != nil {
		return nil, err
	}
	switch strings.ToLower(filepath.Ext(c.Bound.Path)) {
	case ".hcl":
		return setInHCL(append(text, '\n'), keys)
	case ".json":
		return setInJSON(text, keys)
	}
	return setInYAML(text, keys)
}

func setInHCL(text []byte, keys map[string]any) ([]byte, error) {
	file, diags := hclwrite.ParseConfig(text, "", hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		block := file.Body().FirstMatchingBlock(key, nil)
		if block == nil {
			file.Body().SetAttributeValue(key, document.ToCty(keys[key], nil))
			continue
		}
		body := block.Body()
		fields := keys[key].(map[string]any)
		for name := range body.Attributes() {
			body.RemoveAttribute(name)
		}
		body.Clear()
		body.AppendNewline()
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			body.SetAttributeValue(name, document.ToCty(fields[name], nil))
		}
	}
	return append(bytes.TrimSpace(file.Bytes()), '\n'), nil
}

func setInJSON(text []byte, keys map[string]any) ([]byte, error) {
	var all map[string]any
	if err := document.UnmarshalJSON(text, &all); err != nil {
		return nil, err
	}
	maps.Copy(all, keys)
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(all)
	return out.Bytes(), err
}

func setInYAML(text []byte, keys map[string]any) ([]byte, error) {
	var file yaml.Node
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, err
	}
	root := file.Content[0]
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		var value yaml.Node
		if err := yaml.Unmarshal(contract.JSON(keys[key]), &value); err != nil {
			return nil, err
		}
		value.Content[0].Style &^= yaml.FlowStyle
		i := 0
		for i < len(root.Content) && root.Content[i].Value != key {
			i += 2
		}
		if i == len(root.Content) {
			root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, nil)
		}
		root.Content[i+1] = value.Content[0]
	}
	return yaml.Marshal(&file)
}
