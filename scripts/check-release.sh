#!/usr/bin/env bash
# Fails if the protos or the importable Go packages would break a program written against the last release.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

release=$(grep -v '^#' proto/RELEASE) || true
[[ $release =~ ^[0-9a-f]{40}$ ]] || die "proto/RELEASE must hold the full hash of one commit"
git cat-file -e "$release^{commit}" 2>/dev/null ||
	die "this checkout lacks the release, commit $release; fetch the history with: git fetch --unshallow"

# A folder with a fixed name lets Go's build cache keep the compiled release, even without -trimpath.
source=$TOOLS/release/$release
if [[ ! -d $source ]]; then
	mkdir -p "$TOOLS/release"
	partial=$(mktemp -d "$TOOLS/release/partial.XXXXXX")
	git archive "$release" | tar -x -C "$partial"
	mv "$partial" "$source"
fi

buf breaking --against "$source"
go run ./test/compat/apidiff "$source" . test/compat/apidiff/exceptions.txt
