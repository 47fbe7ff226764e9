#!/bin/sh
# Makes a playground in the folder $1: a small Go repository, and settings with a scripted agent.
set -eu
demo=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"

mkdir words
cp "$demo"/project/* words
git -C words init -q -b main
git -C words config user.name Demo
git -C words config user.email demo@example.com
git -C words config commit.gpgSign false
git -C words add .
git -C words commit -qm "Take text apart"

cp "$demo/agent.sh" agent
chmod +x agent
cat >config.hcl <<END
# The agent is a script that you can read, and the demo is to run on machines with no sandbox too.
sandbox = "off"

executor "agent" {
  presets = {
    demo = {
      command = [env("DEMO_AGENT")]
      events  = [{ when = { said = ".+" }, answer = "said", done = true }]
    }
  }
}
END

cat >enter.sh <<'END'
# Source this from its own folder. It keeps the playground's runs and settings apart from yours.
export TAU_HOME="$PWD/home" TAU_CONFIG="$PWD/config.hcl" DEMO_AGENT="$PWD/agent"
cd words
END
