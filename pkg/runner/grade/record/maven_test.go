package record

import (
	"os"
	"testing"
	"testing/fstest"
)

func TestWhichMavenModulesCouldFailUnseen(t *testing.T) {
	const class = "b/target/test-classes/x/OneTest.class"
	const frontend = "<project><build><plugins><plugin><artifactId>frontend-maven-plugin</artifactId></plugin></plugins></build></project>"
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"it has a report":            {map[string]string{class: "", "b/target/surefire-reports/TEST-x.xml": ""}, ""},
		"it has only helpers":        {map[string]string{"b/target/test-classes/x/Helper.class": ""}, ""},
		"it was not built":           {map[string]string{"b/pom.xml": "<project/>"}, ""},
		"its tests left no report":   {map[string]string{class: ""}, "b/pom.xml"},
		"it builds in another place": {map[string]string{"b/pom.xml": "<project><build><directory>out</directory></build></project>"}, "b/pom.xml"},
		"it runs npm's tests":        {map[string]string{"b/pom.xml": frontend}, "b/pom.xml"},
	} {
		t.Run(name, func(t *testing.T) {
			files := fstest.MapFS{"a/target/surefire-reports/TEST-a.xml": {}}
			for name, text := range c.files {
				files[name] = &fstest.MapFile{Data: []byte(text)}
			}
			r := &Recording{Options: Options{Work: t.TempDir(), Builds: []string{".", "a", "b"}}}
			if err := os.CopyFS(r.Work, files); err != nil {
				t.Fatal(err)
			}
			if got := r.unheardModule(r.reportsUnderRoot()); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			r.Plan.KeepsExit = true
			if got := r.unheardModule(r.reportsUnderRoot()); got != "" {
				t.Errorf("got %q, though Maven's exit code counts", got)
			}
		})
	}
}
