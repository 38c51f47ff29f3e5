#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"
# Apart from the other suites' Ray, whose workers would otherwise import these at each start.
conda_install ray-libraries python=3.11 ray-default=2.54.0 fastapi uvicorn watchfiles pandas pyarrow-core libparquet libarrow-dataset fsspec
