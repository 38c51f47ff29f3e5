# shellcheck shell=bash
# Helpers for the scripts that build and install. Source this file; it sets ROOT and TOOLS.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TOOLS=$ROOT/.tools

die() {
	echo "error: $*" >&2
	exit 1
}

# apt_install PACKAGE... installs those of Debian's packages that are missing.
apt_install() {
	command -v dpkg-query >/dev/null || die "this needs Debian or Ubuntu, for the packages: $*"
	local package missing=()
	for package; do
		[[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == "install ok installed" ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	((EUID == 0)) || die "packages are missing; run: sudo apt-get install ${missing[*]}"
	echo "installing ${missing[*]}" >&2
	local apt=(apt-get -qq -o DPkg::Lock::Timeout=300)
	"${apt[@]}" update
	DEBIAN_FRONTEND=noninteractive "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_install NAME SPEC... makes sure that .tools/NAME has these packages from conda-forge.
# A spec is a package's name, or name=version.
conda_install() {
	local prefix=$TOOLS/$1 verb=create
	shift
	conda_has "$prefix" "$@" && return 0
	command -v micromamba >/dev/null || die "micromamba is not on PATH; it is needed to install: $*"
	[[ -d $prefix/conda-meta ]] && verb=install
	echo "installing $* into $prefix" >&2
	mkdir -p "$TOOLS"
	micromamba "$verb" -y -q -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null
}

conda_has() {
	local prefix=$1 spec pattern
	shift
	for spec; do
		pattern="$spec-[0-9]*"
		[[ $spec == *=* ]] && pattern="${spec%%=*}-${spec##*=}[.-]*"
		compgen -G "$prefix/conda-meta/$pattern.json" >/dev/null || return 1
	done
}

# release_version prints VERSION, or else what git calls this commit.
release_version() {
	echo "${VERSION:-$(git -C "$ROOT" describe --tags --always --dirty 2>/dev/null || echo devel)}"
}
