#!/usr/bin/env bash
# Lays out the files of the container image in bin/image, for both targets of deploy/Dockerfile.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

certificates=${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}
[[ -f $certificates ]] || die "$certificates is missing; install ca-certificates, or name a bundle in SSL_CERT_FILE"

image=$ROOT/bin/image
umask 022
rm -rf "$image"
mkdir -p "$image"/root/{etc/ssl/certs,tmp} "$image"/owned/{data,tokens}
chmod 1777 "$image/root/tmp"
cp "$certificates" "$image/root/etc/ssl/certs/ca-certificates.crt"
echo 'tickscale:x:65532:65532::/data:/sbin/nologin' >"$image/root/etc/passwd"
GOOS=linux "$ROOT/scripts/build.sh" "$image/root/usr/local/bin/tickscale"
