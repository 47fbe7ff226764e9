package record

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
)

const reportName = "report"

// Where Maven and Gradle write their reports, from a folder with a build file.
const (
	mavenReports  = "target/{surefire,failsafe}-reports/TEST-*.xml"
	gradleResults = "build/test-results/"
	gradleReports = gradleResults + "**/TEST-*.xml"
)

// BuildFiles are the names of Maven's and Gradle's build files.
var BuildFiles = append([]string{"pom.xml", "build.gradle", "build.gradle.kts"}, gradleSettings...)

// reportsUnderRoot lists the reports that the command, or an earlier one, has written among the project's files.
func (r *Recording) reportsUnderRoot() (names []string) {
	find := func(dir, pattern string) {
		found, _ := doublestar.Glob(os.DirFS(filepath.Join(r.Work, dir)), pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
		for _, name := range found {
			names = append(names, path.Join(dir, name))
		}
	}
	if r.Report != "" {
		find(".", r.Report)
	}
	if !r.Declared {
		for _, dir := range r.Builds {
			find(dir, mavenReports)
			find(dir, gradleReports)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// setStaleReportsAside sees to it that no report from before the run is taken for the run's own.
func (r *Recording) setStaleReportsAside() error {
	r.stale = map[string]fs.FileInfo{}
	root, err := os.OpenRoot(r.Work)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range r.reportsUnderRoot() {
		// Gradle would call its tests up to date if their reports stayed.
		if r.Throwaway && root.Remove(name) == nil {
			continue
		}
		if info, err := root.Lstat(name); err == nil {
			r.stale[name] = info
		}
	}
	return nil
}

func (r *Recording) freshReports() []string {
	return slices.DeleteFunc(r.reportsUnderRoot(), func(name string) bool {
		now, err := os.Lstat(filepath.Join(r.Work, name))
		was := r.stale[name]
		return err == nil && was != nil && os.SameFile(was, now) && was.ModTime().Equal(now.ModTime())
	})
}

// collector reads a run's reports into one, within the limit on their size.
type collector struct {
	*results.Report
	bytesLeft int64
}

// Collect reads what the command reported. If a report is missing or cannot be read whole, Cut says so.
func (r *Recording) Collect() *results.Report {
	c := &collector{Report: results.New(), bytesLeft: results.MaxBytes}
	fresh := r.freshReports()
	_, err := os.Lstat(r.path(reportName))
	wroteReport := err == nil
	if !wroteReport && !r.Declared {
		c.readRecorders(r)
		c.readFiles(r.Work, fresh)
		// Gradle can be told to exit 0 only through a home of its own.
		ranGradle := slices.ContainsFunc(fresh, func(name string) bool { return strings.Contains(name, gradleResults) })
		c.Excuses = c.Excuses && (!ranGradle || r.AddToHome != nil)
		c.Unheard = r.unheardModule(fresh)
		return c.Report
	}
	c.Excuses = false
	c.IsOwn = true
	if wroteReport {
		c.readFiles(r.Dir, []string{reportName})
	}
	if r.Report != "" {
		c.readFiles(r.Work, fresh)
	}
	if !wroteReport && len(fresh) == 0 {
		c.Cut = "it wrote no test report"
	}
	return c.Report
}

func (c *collector) readRecorders(r *Recording) {
	entries, _ := os.ReadDir(r.Plan.Events)
	for _, entry := range entries {
		c.RunnersTook += timeOfRecorder(entry)
		text, err := c.read(r.Dir, path.Join("events", entry.Name()))
		switch {
		case err != nil:
		case strings.HasSuffix(entry.Name(), ".jest.json"):
			c.Selects = c.Selects || strings.HasSuffix(entry.Name(), ".selects.jest.json")
			err = c.ReadJest(text, r.Plan.Root)
		default:
			err = c.ReadEvents(text)
		}
		if err != nil {
			c.Cut = fmt.Sprintf("the test runner's results cannot be used: %v", err)
		}
	}
}

// timeOfRecorder is from the milliseconds with which its file's name starts to its last write.
func timeOfRecorder(file fs.DirEntry) time.Duration {
	digits, _, _ := strings.Cut(file.Name(), "-")
	started, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return 0
	}
	info, err := file.Info()
	if err != nil {
		return 0
	}
	return info.ModTime().Sub(time.UnixMilli(started))
}

func (c *collector) readFiles(dir string, names []string) {
	for _, name := range names {
		if err := c.readFile(dir, name); err != nil {
			c.Cut = fmt.Sprintf("the test report %s cannot be used: %v", name, err)
		}
	}
}

func (c *collector) readFile(dir, name string) error {
	raw, err := c.read(dir, name)
	if err != nil {
		return err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) {
		return c.ReadJUnit(text)
	}
	return c.ReadTAP(text)
}

var errTooLarge = fmt.Errorf("the reports are larger than %d MiB together", results.MaxBytes>>20)

func (c *collector) read(dir, name string) ([]byte, error) {
	if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && info.Size() > c.bytesLeft {
		return nil, errTooLarge
	}
	text, err := executor.ReadWithin(dir, name, c.bytesLeft)
	c.bytesLeft -= int64(len(text))
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return text, err
}
