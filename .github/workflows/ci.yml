name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  dev:
    name: ./dev ${{ matrix.command }}
    # Ubuntu's apt has Chromium only as a snap, so the steps run in Debian.
    runs-on: ubuntu-latest
    container: debian:bookworm
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        command: [test, dist]
    steps:
      - run: apt-get update -qq && apt-get install -qq -y --no-install-recommends build-essential ca-certificates curl git zstd
      - uses: actions/checkout@v5
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/patchlens
            ~/.cargo/registry
          key: ${{ matrix.command }}-${{ hashFiles('tools/*.txt', 'tests/requirements.txt', 'Cargo.lock') }}
          restore-keys: ${{ matrix.command }}-
      - run: git config --global --add safe.directory "$PWD" && ./dev ${{ matrix.command }}
      - if: matrix.command == 'dist'
        uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/packages/
          if-no-files-found: error
