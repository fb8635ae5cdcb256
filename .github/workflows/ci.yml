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
        include:
          - command: test
            target-folders: . -> target
          - command: dist
            target-folders: |
              . -> target/portable
              . -> target/portable/release/viewer
    steps:
      - run: apt-get update -qq && apt-get install -qq -y --no-install-recommends build-essential ca-certificates curl git zstd
      - uses: actions/checkout@v5
      - name: Cache the tools
        uses: actions/cache@v4
        with:
          path: ~/.cache/patchlens
          key: ${{ matrix.command }}-${{ hashFiles('tools/*.txt', 'tests/requirements.txt', 'Cargo.lock') }}
          restore-keys: ${{ matrix.command }}-
      # The next step needs the compiler, whose version is part of its key.
      - run: git config --global --add safe.directory "$PWD" && eval "$(./dev env)" && echo "PATH=$PATH" >>"$GITHUB_ENV"
      - name: Cache the compiled dependencies
        uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.command }}-${{ hashFiles('tools/*.txt') }}
          workspaces: ${{ matrix.target-folders }}
          cache-bin: false
      - run: ./dev ${{ matrix.command }}
      - if: matrix.command == 'dist'
        uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/packages/
          if-no-files-found: error
