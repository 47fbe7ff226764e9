package inbox

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
)

const decisionSchema = "tau.decision.v1"

// decision is a file that works like approve, reject, repair or cancel.
type decision struct {
	Schema   string `json:"schema" is:"required"`
	Run      string `json:"run" is:"required" doc:"The run's id."`
	Decision string `json:"decision" is:"required,oneof=approve|reject|repair|cancel"`
	Node     string `json:"node"`
	By       string `json:"by"`
	Reason   string `json:"reason"`
	Binding  string `json:"binding"`
}

func isDecision(d *document.Document) bool {
	schema := d.Root.Get("schema")
	return schema != nil && strings.Trim(schema.Text, `"`) == decisionSchema
}

// parse reads the entry that was dropped as name and now lies at path, and says how to load it.
func (in Inbox) parse(name, path string, submitted *submission, options contract.Options) (*document.Document, contract.Options) {
	dropped := filepath.Dir(in.path(name))
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		names := append(contractFiles(path), "contract.hcl")
		d := document.Read(filepath.Join(path, names[0]))
		if len(names) > 2 {
			d.Error(document.Pos{}, "ambiguous_folder", "the folder has both "+names[0]+" and "+names[1], "Keep one of them.")
		}
		options.Origin = filepath.Join(dropped, filepath.Base(name))
		return d, options
	}
	options.Dir = dropped
	options.Loose = true
	if submitted != nil {
		options.Dir = submitted.Dir
		options.Origin = submitted.Origin
		options.Loose = false
		options.Vars = submitted.Vars
		options.Source = &submitted.Source
	}
	return document.Read(path), options
}

// Pending reads the contracts that lie in the inbox, and moves nothing.
func (in Inbox) Pending(options contract.Options, visit func(path string, c *contract.Contract, found contract.Diagnostics)) error {
	names, err := (&Watcher{Inbox: in}).entries(".")
	for _, name := range names {
		if d, options := in.parse(name, in.path(name), in.submission(name), options); !isDecision(d) {
			c, found := contract.FromDocument(d, options)
			visit(d.Path, c, found)
		}
	}
	return err
}
