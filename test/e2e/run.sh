#!/usr/bin/env bash
# Runs end-to-end suites against real parts.
#
#   test/e2e/run.sh [SUITE...] [go test flags]      for example: test/e2e/run.sh ray -run TestDrain
#
# A suite is a folder here: a Go package with the build tag e2e, and an install.sh if it needs more than Go.
# It runs in network and PID namespaces of its own, so its ports are free, it can reach nothing outside,
# and no process outlives it. With no name, every suite runs. A path such as ../bench/loop works too.
set -euo pipefail
source "$(dirname "$0")/../../scripts/lib.sh"
cd "$ROOT/test/e2e"

suites=()
while (($#)) && [[ $1 != -* ]]; do
	[[ -d $1 ]] || die "there is no suite '$1'; there are: $(echo */ | tr -d /)"
	suites+=("${1%/}")
	shift
done
((${#suites[@]})) || read -ra suites < <(echo */ | tr -d /)

# A test binary takes go test's flags with a prefix.
flags=(-test.v -test.timeout=15m)
for arg; do
	[[ $arg =~ ^--?((run|skip|count|timeout|parallel|failfast|short|list|v|bench|benchtime|benchmem)(=.*)?)$ ]] && arg=-test.${BASH_REMATCH[1]}
	flags+=("$arg")
done

[[ $(uname) == Linux ]] || die "the end-to-end tests need Linux, for its namespaces"
((EUID == 0)) || die "the end-to-end tests need root, to make namespaces and to run a Docker engine: sudo env PATH=\"\$PATH\" make e2e"
command -v ip >/dev/null || apt_install iproute2
isolate=(unshare --net --pid --fork --kill-child --mount-proc)
"${isolate[@]}" true || die "cannot make namespaces; in a container, this needs --privileged"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export TICKSCALE_E2E_ROOT=$ROOT TICKSCALE_E2E_BINARY=$work/tickscale
go build -C "$ROOT" -o "$TICKSCALE_E2E_BINARY" ./cmd/tickscale

run_suite() {
	local suite=$1 binary=$work/${1##*/}.test
	if [[ -f $suite/install.sh ]]; then
		bash "$suite/install.sh" || return
	fi
	go test -c -vet=off -tags e2e -o "$binary" "./$suite" || return
	# The shell stays as process 1, to reap the orphans of processes that a test kills.
	(cd "$suite" && "${isolate[@]}" bash -c 'ip link set lo up && { "$@" & wait $!; }' init "$binary" "${flags[@]}")
}

summary=() status=0
for suite in "${suites[@]}"; do
	echo "=== SUITE $suite"
	began=$SECONDS result=ok
	run_suite "$suite" || result=FAIL status=1
	summary+=("$(printf '%-4s  %-10s %4d s' "$result" "$suite" $((SECONDS - began)))")
done
printf '%s\n' "${summary[@]}"
exit "$status"
