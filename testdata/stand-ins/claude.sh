#!/bin/sh -e
# A stand-in for Claude Code. It runs each line that starts with "DO: " in a person's comment or, without one, in the task.
# For a conflict it keeps both sides.
test "$1" != --version || exec echo 1.0
prompt=$(cat)
case $prompt in
*"Resolve the conflicts in these files"*)
	git grep -l '^<<<<<<< ' | xargs sed -i -E '/^(<{7}|={7}|>{7})/d'
	;;
*"What a person asks to be changed"*)
	printf '%s\n' "$prompt" | sed -n '/^## What a person asks/,$s/^DO: //p' | sh -e
	;;
*)
	printf '%s\n' "$prompt" | sed -n '/^## Goal/q; s/^DO: //p' | sh -e
	;;
esac
cat "$(dirname "$0")/claude-write.jsonl"
