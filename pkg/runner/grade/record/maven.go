package record

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tau-run/tau-run/internal/base/pom"
	"github.com/tau-run/tau-run/pkg/executor"
)

const (
	// mavenTests matches the classes that Surefire and ScalaTest run by default.
	mavenTests = "target/test-classes/**/{Test*,*Test,*Tests,*TestCase,*Spec,*Suite}.class"
)

// ignoringPlugins obey maven.test.failure.ignore, and write no report of Surefire's.
var ignoringPlugins = []string{"frontend-maven-plugin", "maven-karma-plugin", "jasmine-maven-plugin"}

// unheardModule returns a pom whose tests may have failed with nothing to show for it, or "". Maven can only be told to excuse every test.
func (r *Recording) unheardModule(reports []string) string {
	if !r.HidesExit() {
		return ""
	}
	for _, dir := range r.Builds {
		isItsOwn := func(report string) bool { return strings.HasPrefix(report, path.Join(dir, "target")+"/") }
		classes, _ := doublestar.Glob(os.DirFS(filepath.Join(r.Work, dir)), mavenTests, doublestar.WithFilesOnly())
		if len(classes) > 0 && !slices.ContainsFunc(reports, isItsOwn) || len(reports) > 0 && r.reportsElsewhere(dir) {
			return path.Join(dir, "pom.xml")
		}
	}
	return ""
}

// reportsElsewhere reports whether a module's pom moves its build folder, or runs tests that have no report.
func (r *Recording) reportsElsewhere(dir string) bool {
	text, _ := executor.ReadWithin(r.Work, path.Join(dir, "pom.xml"), pom.MostBytes)
	project := pom.Parse(text)
	isIgnoring := func(plugin string) bool { return slices.Contains(ignoringPlugins, plugin) }
	return project.BuildFolder != "" && path.Base(project.BuildFolder) != "target" || slices.ContainsFunc(project.Plugins, isIgnoring)
}
