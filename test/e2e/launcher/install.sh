#!/usr/bin/env bash
# Installs the oldest and the newest Ray, what Ray's updater calls, moto, and the SDKs of Ray's AWS and GCP providers.
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"
bash "$ROOT/test/internal/raytest/install.sh" 2.39
# The same Python as Ray's, which borrows the SDKs from these.
conda_install moto python=3.11 moto=5.1.22 flask flask-cors
conda_install google python=3.11 google-api-python-client cryptography
apt_install openssh-server openssh-client rsync procps
