# shellcheck shell=bash disable=SC2034  # the variables are for the scripts that source this one
# What ./libraries and ./build know of the target that their first argument names.

target=${1:-}
case $target in
amd64) system=linux host=x86_64-linux-gnu toolchain=gcc ;;
arm64) system=linux host=aarch64-linux-gnu toolchain=gcc-aarch64-linux-gnu ;;
windows) system=windows host=x86_64-w64-mingw32 toolchain=gcc-mingw-w64-x86-64-win32 ;;
*)
    echo "$0: '$target' is no target: choose amd64, arm64 or windows" >&2
    exit 2
    ;;
esac

require() { # PROGRAM WHERE-FROM
    command -v "$1" >/dev/null || {
        echo "$0: $1 is missing: install $2" >&2
        exit 1
    }
}
require "$host-gcc" "Debian's $toolchain"

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
recipe=$(cat "$here"/{target.sh,libraries,libraries.mk,*/MHD_config.h} | sha256sum | cut -c1-12)
cache=${BOWOUT_CACHE:-$HOME/.cache/bowout}/portable/$recipe
prefix=$cache/$target
sysroot=$prefix/sysroot

launcher=$(command -v ccache || true)
# Debian's cross compilers would prefer their own C library to the one in the sysroot.
sysroot_flags=
[ "$system" != linux ] || sysroot_flags="--sysroot=$sysroot -B$sysroot/usr/lib/$host \
-isystem $sysroot/usr/include/$host -isystem $sysroot/usr/include"
compiler="$launcher $host-gcc $sysroot_flags"
