#!/bin/sh
# Builds the plugin as one file. It needs Python 3.11, and runs on the interpreter in .venv, so keep that folder.
set -eu
cd "$(dirname "$0")"
python3 -m venv .venv
.venv/bin/pip install -q -r requirements.txt
rm -rf build
mkdir build
cp ./*.py build
.venv/bin/python -m grpc_tools.protoc -I. --python_out=build --grpc_python_out=build executor.proto
.venv/bin/python -m zipapp build --main plugin:main --python "/usr/bin/env -S '$PWD/.venv/bin/python' -I" --output tau-executor-example
