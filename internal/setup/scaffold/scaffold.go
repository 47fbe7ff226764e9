// Package scaffold writes a new plugin's project.
package scaffold

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	taurun "github.com/tau-run/tau-run"
	"github.com/tau-run/tau-run/internal/base/problem"
)

const module, sdkDir = "github.com/tau-run/tau-run", "tau-run-sdk"

const contract = `dag_id = "try-%[1]s"

goal {
  summary = "The %[1]s executor runs."
}

node "greet" {
  executor          = "%[1]s"
  required_evidence = ["greeting.txt"]
  config {
    who = "world"
  }
}
`

const steps = `%[2]s
tau-run plugin test ./tau-executor-%[1]s
tau-run plugin install ./tau-executor-%[1]s
tau-run run contract.hcl
`

// Write makes a project in dir, which must be new, and returns the commands that build and try it.
func Write(dir, name, language string) (commands string, err error) {
	files := map[string]string{"contract.hcl": fmt.Sprintf(contract, name), ".gitignore": "/tau-executor-" + name + "\n/.venv\n/build\n"}
	rename := strings.NewReplacer(`"example"`, `"`+name+`"`, "tau-executor-example", "tau-executor-"+name)
	_ = fs.WalkDir(taurun.Files, ".", func(file string, entry fs.DirEntry, _ error) error {
		content, _ := taurun.Files.ReadFile(file)
		switch {
		case entry.IsDir():
		case path.Dir(file) == "examples/plugin-"+language, language == "python" && path.Ext(file) == ".proto":
			files[entry.Name()] = rename.Replace(string(content))
		case language == "go" && !strings.HasPrefix(file, "examples/") && !strings.HasSuffix(file, "_test.go"):
			files[path.Join(sdkDir, file)] = string(content)
		}
		return nil
	})
	switch language {
	case "go":
		commands = fmt.Sprintf(steps, name, "go build")
		files["go.sum"] = files[sdkDir+"/go.sum"]
		files["go.mod"] = strings.Replace(files[sdkDir+"/go.mod"], module, "tau-executor-"+name, 1) +
			fmt.Sprintf("\nrequire %s v0.0.0\n\nreplace %[1]s => ./%s\n", module, sdkDir)
	case "python":
		commands = fmt.Sprintf(steps, name, "./build.sh")
	default:
		return "", problem.New(problem.Invalid, "usage", "pass --lang go or --lang python", "there is no template for %q", language)
	}
	files["README.md"] = fmt.Sprintf("# %s\n\nAn executor for tau-run.\n\n```sh\n%s```\n", name, commands)
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return "", problem.New(problem.Invalid, "file_exists", "choose another name, or pass --dir", "%s is there already", dir)
	}
	for file, content := range files {
		mode := os.FileMode(0o644)
		if path.Ext(file) == ".sh" {
			mode = 0o755
		}
		file = filepath.Join(dir, file)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return "", err
		}
		if err := os.WriteFile(file, []byte(content), mode); err != nil {
			return "", err
		}
	}
	return commands, err
}
