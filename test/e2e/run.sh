#!/usr/bin/env bash
# Runs end-to-end suites against real parts.
#
#   test/e2e/run.sh [SUITE...] [go test flags]      for example: test/e2e/run.sh ray -run TestDrain
#   test/e2e/run.sh [SUITE...] --install            only installs what the suites need
#
# A suite is a folder here: a Go package with the build tag e2e, an install.sh if it needs other programs, and a
# build.sh if it needs more of this tree than the binary. It runs in network and PID namespaces of its own, so its
# ports are free, it can reach nothing outside, and no process outlives it. A path such as ../bench/loop works too.
#
# Suites that are named run in turn, and print as they go. With no name every suite runs, some side by side, and
# only one that fails prints in full.
set -euo pipefail
source "$(dirname "$0")/../../scripts/lib.sh"
cd "$ROOT/test/e2e"

# These lanes run side by side, and the suites of one lane in turn. Every other suite then has the machine to itself.
# Never list one that starts real Ray: a raylet that is starved of CPU times out while it starts.
lanes=("compose observe" "etcd api guards trace")

suites=()
while (($#)) && [[ $1 != -* ]]; do
	[[ -d $1 ]] || die "there is no suite '$1'; there are: $(echo */ | tr -d /)"
	suites+=("${1%/}")
	shift
done
named=${#suites[@]}
((named)) || read -ra suites < <(echo */ | tr -d /)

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

# Everything is installed and compiled before any suite starts, so that none shares the CPU with a compiler.
for suite in "${suites[@]}"; do
	[[ ! -f $suite/install.sh ]] || bash "$suite/install.sh" || die "cannot install what suite $suite needs"
done
if [[ ${1:-} == --install ]]; then
	echo "installed in $SECONDS s"
	exit
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export TICKSCALE_E2E_ROOT=$ROOT TICKSCALE_E2E_BINARY=$work/tickscale
go build -C "$ROOT" -o "$TICKSCALE_E2E_BINARY" ./cmd/tickscale
go test -c -vet=off -tags e2e -o "$work/" "${suites[@]/#/./}"
for suite in "${suites[@]}"; do
	[[ ! -f $suite/build.sh ]] || bash "$suite/build.sh"
done
printf '%-4s  %-10s %4d s\n' ok "(prepare)" "$SECONDS" >"$work/summary"

# run_suite SUITE adds the suite's line to the summary, which alone says whether it passed.
run_suite() {
	local suite=$1 began=$SECONDS result=ok
	echo "=== SUITE $suite"
	# The shell stays as process 1, to reap the orphans of processes that a test kills.
	(cd "$suite" && "${isolate[@]}" bash -c 'ip link set lo up && { "$@" & wait $!; }' \
		init "$work/${suite##*/}.test" "${flags[@]}") || result=FAIL
	printf '%-4s  %-10s %4d s\n' "$result" "$suite" $((SECONDS - began)) >>"$work/summary"
}

passed() { awk -v suite="$1" '$1 == "ok" && $2 == suite { found = 1 } END { exit !found }' "$work/summary"; }

# run_lane SUITE... keeps each suite's output in a file, and prints only the time of each test.
run_lane() {
	local suite
	for suite; do
		run_suite "$suite" >"$work/$suite.log" 2>&1
		grep -aE '^(=== SUITE|--- |Test[^ ]*$)' "$work/$suite.log"
	done
}

if ((named)); then
	for suite in "${suites[@]}"; do run_suite "$suite"; done
else
	# Each lane is a process group, which Ctrl-C does not reach by itself. Ending unshare ends its whole namespace.
	trap 'for job in $(jobs -p); do kill -KILL -- "-$job"; done; exit 130' INT TERM
	set -m
	for lane in "${lanes[@]}"; do
		read -ra members <<<"$lane"
		run_lane "${members[@]}" </dev/null &
	done
	set +m
	wait
	trap - INT TERM
	for suite in "${suites[@]}"; do
		[[ " ${lanes[*]} " == *" $suite "* ]] || run_lane "$suite"
	done
fi

status=0
for suite in "${suites[@]}"; do
	passed "$suite" && continue
	status=1
	((named)) || cat "$work/$suite.log"
done
cat "$work/summary"
exit "$status"
