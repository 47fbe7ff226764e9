package record

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/durable"
)

// gradleScript has Gradle run its tests whatever its build cache holds, and exit 0 when only tests fail. The latter is only for the
// tasks whose reports are read. Gradle has no option for either, and reads such a script only from the home folder.
const gradleScript = `def read = new File(gradle.gradleUserHomeDir, 'tau-run-reports').readLines('UTF-8')
gradle.taskGraph.whenReady { graph ->
    graph.allTasks.findAll { it instanceof org.gradle.api.tasks.testing.AbstractTestTask }.each { it.outputs.upToDateWhen { false } }
    graph.allTasks.findAll { it instanceof Test }.each { task ->
        def xml = task.reports.junitXml
        def isNew = xml.hasProperty('outputLocation')
        def isWritten = isNew ? xml.required.get() : xml.enabled
        def folder = task.project.file(isNew ? xml.outputLocation : xml.destination).canonicalPath + '/'
        if (isWritten && read.any { folder.startsWith(it + '/') }) {
            task.ignoreFailures = true
        }
    }
}
`

var gradleSettings = []string{"settings.gradle", "settings.gradle.kts"}

func (r *Recording) tellGradle() error {
	if r.AddToHome == nil || len(r.Builds) == 0 {
		return nil
	}
	var read []string
	for _, dir := range r.Builds {
		if r.HidesExit() && !strings.ContainsAny(dir, "\r\n") {
			read = append(read, filepath.Join(r.Plan.Root, dir, gradleResults))
		}
	}
	return r.AddToHome(map[string]string{
		".gradle/init.d/tau-run.gradle": gradleScript,
		".gradle/tau-run-reports":       strings.Join(read, "\n"),
	})
}

// addGradleProjects adds the subprojects that have no build file, as the root configures them. They are known by their sources.
func (r *Recording) addGradleProjects() {
	var found []string
	visit := func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir() || slices.Contains(r.Builds, name):
			return nil //nolint:nilerr // Gradle could not have written there either.
		case entry.Name() == "src":
			found = append(found, path.Dir(name))
			return fs.SkipDir
		case entry.Name() == "build" || entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		}
		return nil
	}
	for _, dir := range r.Builds {
		isRoot := func(settings string) bool { return durable.Exists(filepath.Join(r.Work, dir, settings)) }
		if slices.ContainsFunc(gradleSettings, isRoot) {
			_ = fs.WalkDir(os.DirFS(r.Work), dir, visit)
		}
	}
	r.Builds = slices.Compact(slices.Sorted(slices.Values(append(found, r.Builds...))))
}
