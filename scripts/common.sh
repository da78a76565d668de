# shellcheck shell=bash
# What the scripts share. Sourcing it changes to the top of the source tree.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

die() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

install_packages() { # GROUP...
  local group package missing=() as_root=(env)
  for group in "$@"; do
    while read -r package; do
      [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
        missing+=("$package")
    done < <(sed -n "s/^$group //p" scripts/packages.txt | xargs -n 1)
  done
  ((${#missing[@]} > 0)) || return 0
  command -v apt-get >/dev/null ||
    die "this needs Debian's apt; elsewhere, install what scripts/packages.txt lists and use cmake"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "ask root to run: apt-get install ${missing[*]}"
    as_root=(sudo env)
  fi
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    "${missing[@]}" >/dev/null
}

# Installing it would also start it as a service.
unpack_prometheus() {
  [[ ! -e build/prometheus/usr/bin/promtool ]] || return 0
  rm -rf build/prometheus && mkdir -p build/prometheus
  (cd build/prometheus && apt-get -qq -o APT::Sandbox::User="$(id -un)" download prometheus &&
    dpkg -x ./*.deb . && rm ./*.deb)
}

require_fuse() {
  [[ -r /dev/fuse && -w /dev/fuse ]] || die "this user cannot open /dev/fuse.
  On a host, run: sudo modprobe fuse && sudo chmod 666 /dev/fuse
  Start a container with: --device /dev/fuse --cap-add SYS_ADMIN \\
    --security-opt apparmor=unconfined"
}

build_preset() { # PRESET FOLDER [TARGET...]
  [[ -e $2/build.ninja || -e $2/Makefile ]] || cmake --preset "$1" -G Ninja --log-level=WARNING
  cmake --build "$2" --parallel "$(nproc)" --target "${3:-all}" "${@:4}"
}

run_on_all_cores() { # GOOGLETEST_PROGRAM ARGUMENT...
  seq 0 $(($(nproc) - 1)) | GTEST_TOTAL_SHARDS=$(nproc) xargs -P 0 -I '{}' \
    env 'GTEST_SHARD_INDEX={}' "$@" --gtest_brief=1
}
