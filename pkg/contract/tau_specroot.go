package contract

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/internal/base/document"
)

// findSpecs gives each local node that has nothing to run the command spec under SpecRoot for its id, or else for its role.
func (l *loader) findSpecs() {
	nodes := l.Root.Get("nodes")
	if l.SpecRoot == "" || nodes == nil {
		return
	}
	for _, node := range nodes.Items {
		text := func(key string) string {
			if v := node.Get(key); v != nil {
				l.Evaluate(v)
				return v.Text
			}
			return ""
		}
		idle := !slices.ContainsFunc(append([]string{"seat"}, commandKeys...), func(key string) bool {
			return node.Get(key) != nil
		})
		if !idle || text("id") == Human || node.Get("join").Get("policy") != nil ||
			!slices.Contains([]string{"", Local, "provider"}, text("executor")) {
			continue
		}
		for _, name := range []string{text("id"), text("agent")} {
			path, _ := filepath.Abs(filepath.Join(l.SpecRoot, name, commandSpecName))
			if _, err := os.Stat(path); err == nil && validID.MatchString(name) {
				node.Fields = append(node.Fields, document.Field{
					Pos:   node.Pos,
					Key:   "command_spec",
					Value: &document.Value{Pos: node.Pos, Kind: document.String, Text: path},
				})
				break
			}
		}
	}
}
