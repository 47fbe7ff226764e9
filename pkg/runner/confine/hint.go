package confine

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/executor"
)

var (
	refusedLine = lazy.Regexp(`(?im)^.*(permission denied|read-only file system|operation not permitted|no such file|cannot open|` +
		`not found|cannot find|EACCES|EROFS|ENOENT|out of pty).*$`)
	writeRefused   = lazy.Regexp(`(?i)read-only file system|EROFS`)
	networkRefused = lazy.Regexp(`(?i)network is unreachable|could not resolve|name resolution|(dial|connect|listen|bind).*permission denied`)
	absolutePath   = lazy.Regexp(`(?:^|[\s'"(‘=])(/[^\s'"():’,]+)`)
)

// Hint says how the sandbox may have caused a failure, and which key would allow it, or returns "".
// It goes by what the command printed, so it is advice for a person and decides nothing.
func Hint(m *Machine, r Request, s *executor.Sandbox, printed string) string {
	const lead = "the sandbox may have caused this: "
	for _, line := range refusedLine.FindAllString(printed, 50) {
		for _, match := range absolutePath.FindAllStringSubmatch(line, -1) {
			if hint := hintAbout(m, r, s, filepath.Clean(match[1]), line); hint != "" {
				return lead + hint
			}
		}
	}
	switch {
	case !s.Network && networkRefused.MatchString(printed):
		return lead + "it has no network; network = true on the node gives it one, except in a held-out check"
	case s.View == nil && (strings.Contains(printed, "out of pty") || strings.Contains(printed, "openpty")):
		return lead + `without namespaces it has no terminals; writable = ["/dev/ptmx", "/dev/pts"] on the node allows them`
	case s.View == nil && strings.Contains(printed, "SemLock"):
		return lead + `without namespaces it has no shared memory; writable = ["/dev/shm"] on the node allows it`
	}
	return ""
}

func hintAbout(m *Machine, r Request, s *executor.Sandbox, path, line string) string {
	holds := func(dir string) bool { return Within(dir, path) }
	// A folder that is shown does not show the home, or anything else that is hidden, inside it.
	isShownIn := func(hidden string) bool {
		return slices.ContainsFunc(s.Readable, func(dir string) bool { return holds(dir) && Within(hidden, dir) })
	}
	switch {
	case holds(r.Checkout) && exists(path) && !exists(filepath.Join(r.Tree, strings.TrimPrefix(path, r.Checkout))):
		return fmt.Sprintf("%s is in your checkout, and not in the commit; if git ignores it, target.include brings it", path)
	case holds(r.Checkout) && s.View == nil:
		return "without namespaces your checkout is out of reach, so a link or an editable install must be made by target.setup"
	case holds(r.Checkout) || slices.ContainsFunc(s.Writable, holds):
		return ""
	case slices.ContainsFunc(r.Hidden, func(dir string) bool { return holds(dir) && !isShownIn(dir) }):
		return path + " is hidden from every confined command"
	case holds(m.Home) && exists(path) && !isShownIn(m.Home):
		return fmt.Sprintf("it hides the home folder; readable = [%q] on the node shows that", path)
	case writeRefused.MatchString(line) || s.View == nil && strings.Contains(strings.ToLower(line), "permission denied") && exists(filepath.Dir(path)):
		return fmt.Sprintf("it lets a command write only to its workspace; writable = [%q] on the node allows more", filepath.Dir(path))
	}
	return ""
}
