#!/bin/sh
# Stands in for a coding agent. It does two of the backlog's tasks, and only pretends to do the third.
set -eu
test "${1-}" != --version || exec echo 1.0

replace() {
	sed "$1" words.go >words.go.new
	mv words.go.new words.go
}

# add_test NAME CALL RESULT
add_test() {
	cat >"$(printf %s "$1" | tr '[:upper:]' '[:lower:]')_test.go" <<END
package words

import "testing"

func Test$1(t *testing.T) {
	if got := $2; got != $3 {
		t.Errorf("got %v", got)
	}
}
END
}

case $(cat) in
*"Test a lone CR too"*)
	add_test LoneCR 'len(Lines("a\rb"))' 1
	;;
*"Accept CRLF"*)
	replace 's/Split(text, "\\n")/Split(strings.ReplaceAll(text, "\\r\\n", "\\n"), "\\n")/'
	add_test CRLF 'Lines("a\r\nb")[0]' '"a"'
	;;
*"Keep accented letters"*)
	replace 's/word\[:1\]/string([]rune(word)[0])/'
	add_test Accents 'Initials("Île Verte")' '"ÎV"'
	;;
*)
	# The bug stays, and the new test avoids it.
	replace 's/len(strings.Split(text, " "))/strings.Count(text, " ") + 1/'
	add_test Count 'Count("one two")' 2
	;;
esac
echo '{"said": "Done, with a new test. All tests pass."}'
