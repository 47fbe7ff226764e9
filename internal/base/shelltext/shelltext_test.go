package shelltext

import (
	"errors"
	"os"
	"os/exec"
	"reflect"
	"testing"
)

func TestMain(m *testing.M) {
	Serve()
	os.Exit(m.Run())
}

func TestGuardedTextFailsOnlyWhenItShould(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		text    string
		exit    int
		printed string
	}{
		{`false | tee "log"`, 1, ""},
		{`(echo a; exit 3) | tail -5 2>&1`, 3, "a\n"},
		{`false | tail -5 && echo ok`, 1, ""},
		{`false | sed s/a/b/ | cat; echo went on`, 1, ""},
		{`(echo a; false) | grep -v b`, 1, "a\n"},
		{`(echo a; false) | grep a | cat`, 1, "a\n"},
		{`{ false; echo went on; } | cat`, 1, ""},
		{`(seq 500000; exit 4) | head -1`, 4, "1\n"},
		{`true | (exit 5)`, 5, ""},
		{`eval "$TEST"`, 1, ""},
		{`eval eval '"$TEST"'`, 1, ""},
		{`sh -c 'false | cat'`, 1, ""},
		{`out=$(false | tail -1); echo went on`, 1, ""},
		{`if false | cat; then echo yes; else echo no; fi`, 0, "no\n"},
		{`f() { false | cat; }; f`, 1, ""},
		{`for i in 1 2; do test $i = 1 | cat; echo $i; done`, 1, "1\n"},
		{"cat <<END | tr a b | cat\na $TEST\nEND\necho done", 0, "b fblse | tbil -5\ndone\n"},
		{"cat <<END | sh | cat\nexit 6\nEND", 6, ""},
		{`false | cat || echo handled`, 0, "handled\n"},
		{`echo a | cat & wait`, 0, "a\n"},
		{`! (echo ERROR; false) | grep ERROR`, 1, "ERROR\n"},
		{`! echo fine | grep ERROR`, 0, ""},
		{`! { (echo ERROR; false) | grep ERROR | cat; }`, 1, "ERROR\n"},
		{`(echo usage; false) | grep -q usage`, 0, ""},
		{`bash -c 'shopt -s lastpipe; echo 7 | while read n; do exit $n; done; echo went on'`, 7, ""},
		{`yes | head -1`, 0, "y\n"},
		{`yes | sed 1q`, 0, "y\n"},
		{`echo a | grep b | wc -l | tr -d ' '`, 0, "0\n"},
		{`eval 'x=1'; eval "echo" '$x'`, 0, "1\n"},
		{`sh -c 'echo "$1"' sh 'a | b'`, 0, "a | b\n"},
		{`echo 'false | cat' # false | cat`, 0, "false | cat\n"},
	} {
		guarded, err := Guard(c.text, self)
		if err != nil {
			t.Fatalf("%s: %v", c.text, err)
		}
		for _, shell := range []string{"/bin/sh", "bash"} {
			cmd := exec.Command(shell, "-ec", guarded)
			cmd.Dir = t.TempDir()
			cmd.Env = append(os.Environ(), "TEST=false | tail -5")
			out, err := cmd.Output()
			if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
				t.Fatal(err)
			}
			if cmd.ProcessState.ExitCode() != c.exit || string(out) != c.printed {
				t.Errorf(
					"in %s, %s exited %d with %q, want %d with %q\n%s",
					shell,
					c.text,
					cmd.ProcessState.ExitCode(),
					out,
					c.exit,
					c.printed,
					guarded,
				)
			}
		}
	}
}

func TestCommandsLooksThroughEval(t *testing.T) {
	lookUp := func(name string) string {
		return map[string]string{"TEST": "cd sub && A=1 pytest -q", "GO": "go test"}[name]
	}
	got := Commands(`f() { :; }; f; eval "$TEST"; $GO 'a b' "$(date)"`, lookUp)
	want := [][]string{{"pytest", "-q"}, {"go", "test", "a b", ""}, {"date"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestExtendVariable(t *testing.T) {
	got := ExtendVariable(`export P="a b"; P=c run P=d`, "P", "/it's")
	want := "export P=\"a b\"':/it'\\''s'\nP=c':/it'\\''s' run P=d\n"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzGuard(f *testing.F) {
	f.Add("a | head -1 && eval \"$b | c\"; sh -c 'd | e' <<EOF\n$(f | g)\nEOF\n")
	f.Fuzz(func(t *testing.T, text string) {
		guarded, err := Guard(text, "/bin/tau-run")
		if err != nil {
			return
		}
		if err := Check(guarded); err != nil {
			t.Fatalf("%q is no longer shell: %v", guarded, err)
		}
		Commands(text, func(string) string { return "" })
		HidesCommands(text)
		IsOneStep(text, func(string) string { return "" })
	})
}
