name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: All checks
            command: .ci/run
          - name: Package
            command: scripts/package && apt-get install -qq ./build/*.deb && sanfs --version
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container:
      image: debian:12
      # The tests mount, and need loop devices and a folder on a real disk.
      options: --privileged --init --volume /dev:/dev --volume /var/tmp
    env:
      DEBIAN_FRONTEND: noninteractive
    steps:
      - name: Install what the actions and the tests take for granted
        run: |
          apt-get update -qq
          apt-get install -qq --no-install-recommends bzip2 ca-certificates cmake g++ git
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - name: Install GCC 16 and CMake 4.4
        run: |
          git config --global --add safe.directory "$PWD"
          .github/install-toolchain /opt/toolchain
          echo /opt/toolchain/bin >>"$GITHUB_PATH"
          # The linter's clang reads GCC 16's headers.
          mkdir -p /usr/lib/llvm-22/bin
          echo "--gcc-install-dir=$(dirname "$(/opt/toolchain/bin/c++ -print-libgcc-file-name)")" \
            >/usr/lib/llvm-22/bin/x86_64-pc-linux-gnu.cfg
      - run: ${{ matrix.command }}
