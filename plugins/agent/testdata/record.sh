#!/bin/sh -e
# Takes each real CLI that is named through "tau-run do", a failed check and a second attempt, and records its events here.
# It needs tau-run and the CLIs on PATH. Run it where there is only loopback:
#
#   unshare -n sh -c 'ip link set lo up; plugins/agent/testdata/record.sh claude codex opencode gemini'
here=$(cd "$(dirname "$0")" && pwd)
top=$(mktemp -d)
cd "$top"
mkdir -p server home/.codex home/.gemini home/.config/opencode
python3 "$here/server.py" server &
server=$!
trap 'kill "$server"; rm -rf "$top"' EXIT
until [ -s server/url ]; do sleep 0.1; done
url=$(cat server/url)

key=dummy-0000000000
export HOME="$top/home" TAU_HOME="$top/state" TAU_CONFIG=/dev/null
export ANTHROPIC_BASE_URL="$url" ANTHROPIC_API_KEY=$key CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
export OPENAI_API_KEY=$key OPENCODE_DISABLE_MODELS_FETCH=1
export GOOGLE_GEMINI_BASE_URL="$url" GEMINI_API_KEY=$key GEMINI_MODEL=gemini-2.5-flash
unset CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME XDG_CONFIG_HOME XDG_DATA_HOME
cat >home/.codex/config.toml <<END
model = "mock"
model_provider = "mock"
model_providers.mock = { name = "mock", base_url = "$url/v1", wire_api = "responses", env_key = "OPENAI_API_KEY" }
END
cat >home/.config/opencode/opencode.json <<END
{"model": "m/x", "provider": {"m": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "$url/v1", "apiKey": "$key"}, "models": {"x": {}}}}}
END
echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}}' >home/.gemini/settings.json

git init -q -b main repo
cd repo
echo 'Use tabs.' | tee AGENTS.md >GEMINI.md
echo '@AGENTS.md' >CLAUDE.md
git add .
git -c user.name=test -c user.email=test@example.com commit -qm first

for cli; do
	printf '%s\n' 'write one' 'say I wrote one.' 'run cat one' 'write two' 'say I wrote two.' >../server/script
	tau-run "do" "Add the files one and two." --agent "$cli" --reviewer none --no-regression --test 'test ! -e one || test -e two'
	tail -n 1 ../server/requests | grep -q 'I wrote one' || { echo "$cli has lost its conversation"; exit 1; }
	tail -n 1 ../server/requests | grep -q 'Use tabs' || { echo "$cli was not given the instructions"; exit 1; }
	for attempt in 1 2; do
		tau-run logs last work --raw --attempt $attempt | grep '^{' | sed "s,$top,/tmp/example,g" >"$here/retry/$cli-$attempt.jsonl"
	done
done
