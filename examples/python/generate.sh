#!/bin/sh
# Writes the stubs to life/v1. Run it with the virtual environment active.
set -eu
cd "$(dirname "$0")"
python -m grpc_tools.protoc --proto_path=../../proto \
  --python_out=. --grpc_python_out=. --mypy_out=quiet:. --mypy_grpc_out=quiet:. \
  ../../proto/life/v1/*.proto
