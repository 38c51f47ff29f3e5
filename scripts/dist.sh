#!/usr/bin/env bash
# Builds release archives and their checksums into dist/, for all platforms or those given: scripts/dist.sh linux/amd64
set -euo pipefail
source "$(dirname "$0")/lib.sh"

platforms=("$@")
(($#)) || platforms=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64)
VERSION=$(release_version)
export VERSION

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist"
for platform in "${platforms[@]}"; do
	name=tickscale_${VERSION}_${platform/\//_}
	echo "building $name.tar.gz"
	GOOS=${platform%/*} GOARCH=${platform#*/} "$ROOT/scripts/build.sh" "$work/$name/tickscale"
	cp "$ROOT/LICENSE" "$ROOT/README.md" "$work/$name"
	tar -C "$work/$name" -czf "$work/dist/$name.tar.gz" tickscale LICENSE README.md
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd "$work/dist" && "${checksum[@]}" -- *.tar.gz >SHA256SUMS)
rm -rf "$ROOT/dist"
mv "$work/dist" "$ROOT/dist"
ls "$ROOT/dist"
