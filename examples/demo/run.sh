#!/bin/sh
# Builds tau-run, and has it grade three changes of a scripted agent: two real fixes and a hollow one.
set -eu
cd "$(dirname "$0")/../.."
playground=$(mktemp -d)
go build -o "$playground/bin/" ./cmd/tau-run
sh examples/demo/setup.sh "$playground"
PATH=$playground/bin:$PATH
cd "$playground"
# shellcheck source=/dev/null
. ./enter.sh

# One row is refused, so the exit code is 1.
tau-run 'do' --each backlog.md --agent demo --reviewer none || test $? = 1
echo
echo "To look around: cd $playground; PATH=\$PWD/bin:\$PATH; . ./enter.sh; tau-run view"
