#!/bin/sh
# Installs the test runners and installers that the tests drive into a folder, so that the tests themselves need no network.
# Usage: install.sh DIR, and then TAU_TEST_TOOLS=DIR go test ./...
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1/maven-project/src/test/java"
cd "$1"

cp "$here/package.json" .
npm install --no-audit --no-fund --no-package-lock --ignore-scripts --silent

python3 -m venv python
python/bin/pip install -q pytest pytest-xdist uv

# Maven fetches its test provider only when there is a test to run, and each plugin only for its phase.
cp "$here/pom.xml" maven-project/
echo 'public class OneTest { @org.junit.Test public void one() {} }' >maven-project/src/test/java/OneTest.java
mvn -B -q -f maven-project -Dmaven.repo.local="$PWD/maven" install >/dev/null

if [ ! -x gradle/bin/gradle ]; then
	micromamba create -q -y -p "$PWD/gradle" --override-channels -c conda-forge gradle
fi
