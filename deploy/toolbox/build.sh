#!/usr/bin/env bash
# Builds the sandbox's shared root filesystem from the Debian packages in packages.txt. It needs
# mmdebstrap, and either root or a range in /etc/subuid; an image can also be built by Docker alone.
#
#   build.sh FOLDER           for bubblewrap: set REDRANGE_TOOLBOX to the folder
#   build.sh --image [NAME]   for Docker (default name: redrange-toolbox)
set -euo pipefail

archive() {
  # Nothing in it is secret, and a sandbox reads it as whichever user runs the service.
  # shellcheck disable=SC2016
  mmdebstrap --variant=essential --format=tar --skip=output/dev \
    --include="$(paste -sd, "$(dirname "$0")/packages.txt")" \
    --customize-hook='rm -rf "$1"/usr/share/locale/* "$1"/usr/share/man/*' \
    --customize-hook='rm -f "$1/etc/hostname" "$1/etc/resolv.conf"' \
    --customize-hook='chmod -R a+rX,ug-s "$1/etc" "$1/usr" "$1/var" "$1/root"' \
    bookworm - "${MIRROR:-http://deb.debian.org/debian}"
}

case ${1:-} in
  --image)
    command -v mmdebstrap > /dev/null ||
      exec docker build --tag "${2:-redrange-toolbox}" "$(dirname "$0")"
    file=$(mktemp)
    trap 'rm -f "$file"' EXIT
    archive > "$file"
    docker import "$file" "${2:-redrange-toolbox}"
    ;;
  "" | -*)
    echo "usage: $0 FOLDER | --image [NAME]" >&2
    exit 2
    ;;
  *)
    command -v mmdebstrap > /dev/null || { echo "first: sudo apt install mmdebstrap" >&2; exit 2; }
    [ ! -e "$1" ] || { echo "$1 already exists" >&2; exit 2; }
    # Unpacked beside its place, so that a failed build never looks like a toolbox.
    mkdir -p "$(dirname "$1")"
    part=$(mktemp -d "${1%/}.XXXXXX")
    trap 'rm -rf "$part"' EXIT
    archive | tar --extract --preserve-permissions --no-same-owner --exclude='./dev/*' --directory "$part"
    mv "$part" "$1"
    ;;
esac
