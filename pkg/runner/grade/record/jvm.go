package record

import (
	"path/filepath"
	"strings"
)

// gradleScript has Gradle exit 0 when only tests fail, but only for the tasks whose reports are read.
// It has no option for that, and reads such a script only from the home folder.
const gradleScript = `def read = new File(gradle.gradleUserHomeDir, 'tau-run-reports').readLines('UTF-8')
gradle.taskGraph.whenReady { graph ->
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

// HidesExit reports whether Maven or Gradle may be told to exit 0 whichever tests fail, so that all of them run.
func (r *Recording) HidesExit() bool { return len(r.Builds) > 0 && !r.Declared && !r.Plan.KeepsExit }

func (r *Recording) tellGradle() error {
	if r.AddToHome == nil || !r.HidesExit() {
		return nil
	}
	var read []string
	for _, dir := range r.Builds {
		if !strings.ContainsAny(dir, "\r\n") {
			read = append(read, filepath.Join(r.Plan.Root, dir, gradleResults))
		}
	}
	return r.AddToHome(map[string]string{
		".gradle/init.d/tau-run.gradle": gradleScript,
		".gradle/tau-run-reports":       strings.Join(read, "\n"),
	})
}
