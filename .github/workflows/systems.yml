# Runs the Rust tests on macOS and Windows, and proves a set-up there. `.ci/run` has the rest, which needs Linux.
name: systems

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      # The tests' data is compared byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - run: cargo build -p sayso-cli --locked

      - name: Run the demo, and prove the hooks
        env:
          SAYSO_HOME: ${{ runner.temp }}/sayso
        run: |
          target/debug/sayso demo
          target/debug/sayso init --yes --no-sandbox claude-code cursor gemini opencode vscode
          target/debug/sayso doctor claude-code cursor gemini opencode vscode | tee "$RUNNER_TEMP/doctor.txt"
          target/debug/sayso init --undo --yes
      - name: Check that Seatbelt holds
        if: runner.os == 'macOS'
        run: grep "confinement holds" "$RUNNER_TEMP/doctor.txt"

      # The libraries' native modules link only into Python and Node.js.
      - if: ${{ !cancelled() }}
        run: cargo test --workspace --exclude sayso-python --exclude sayso-node --locked --no-fail-fast
