name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-latest
    container: python:3.15-bookworm
    steps:
      - uses: actions/checkout@v6
      - run: make lint

  test:
    name: ${{ matrix.toolchain }}
    runs-on: ubuntu-latest
    # ci/ installs Debian 12's packages, and its GCC 12 is the toolchain x86-12.
    container:
      image: python:3.15-bookworm
      # gdb and the sanitizers turn off address randomization, which the default profile forbids.
      options: --init --security-opt seccomp=unconfined
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # The AArch64 toolchains are cross compilers, whose programs run under QEMU.
        toolchain: [x86-14, x86-15, x86-16, a64-14, a64-15]
        include:
          # This job also runs every test that names no toolchain.
          - toolchain: x86-12
            selection: not (x86-14 or x86-15 or x86-16 or a64-14 or a64-15)
    env:
      SELECTION: ${{ matrix.selection || matrix.toolchain }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/cache@v5
        with:
          path: ~/.cache/cloneprune-dev/toolchains
          key: toolchains-${{ hashFiles('ci/toolchains.py') }}
      - run: make test-all TEST_ARGS="-k '$SELECTION'"
