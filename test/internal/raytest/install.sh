#!/usr/bin/env bash
# Installs the Rays that package raytest runs. A suite's own install.sh calls this.
#
#   install.sh [VERSION...]      the default version, and these others, such as 2.39
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"
conda_install ray python=3.11 ray-default=2.54.0
for version in "$@" ${TICKSCALE_E2E_RAY:-}; do
	# Older Rays do not bound click, and their commands fail with 8.3 and later.
	[[ $version == 2.54 ]] || conda_install "ray-$version" python=3.11 "ray-default=$version" click=8.2
done
