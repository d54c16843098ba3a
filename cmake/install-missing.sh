#!/bin/sh
# Installs those of the named Debian packages that are missing. Does nothing on a system without apt.
set -eu
command -v apt-get >/dev/null || exit 0

missing=
for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing"
as_root=
[ "$(id -u)" -eq 0 ] || as_root=sudo
# One broken source of packages need not stop the others from serving.
$as_root apt-get update -qq || true
# shellcheck disable=SC2086 # the names are to be split
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
