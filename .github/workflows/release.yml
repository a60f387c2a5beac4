# Builds and checks every package for each platform. A version tag also drafts a GitHub release that holds them.
# Uploading to the registries is a step of its own: see docs/architecture.md.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  CARGO_PROFILE_RELEASE_LTO: fat

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-24.04 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: win32-x64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    env:
      MACOSX_DEPLOYMENT_TARGET: "11.0"
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install stable --profile minimal && rustup default stable

      - name: Build the wheel
        run: pipx run cibuildwheel --output-dir dist

      - name: Build the command and the addon against an old glibc
        if: runner.os == 'Linux'
        run: >
          docker run --rm -v "$PWD:$PWD" -w "$PWD" -v "$(rustc --print sysroot):/rust"
          -v "$(command -v node):/usr/local/bin/node" "quay.io/pypa/manylinux_2_28_$(uname -m)"
          bash -c 'PATH="/rust/bin:$PATH" node bindings/node/scripts/build-native.js'
      - name: Build the command and the addon
        if: runner.os != 'Linux'
        run: node bindings/node/scripts/build-native.js

      - name: Pack the npm packages and the bare command
        working-directory: bindings/node
        run: |
          npm install
          npx tsc
          node scripts/pack-release.js ../../dist
          tar -czf "../../dist/sayso-$PLATFORM.tar.gz" -C native --exclude sayso.node .

      - name: Run the demo from the wheel and from the npm packages
        run: |
          mkdir ../check && cp dist/*.whl dist/*.tgz ../check && cd ../check
          export SAYSO_HOME=home
          pipx run --spec ./*.whl sayso demo
          npm init -y && npm install --offline --omit=optional ./*.tgz
          npx --no sayso demo
          node --input-type=module -e 'import { Guard } from "sayso-guard"; new Guard();'

      - name: Build the source distribution
        if: matrix.platform == 'linux-x64'
        run: sudo rm -rf target && pipx run build --sdist
      - name: Keep one copy of the package that all platforms share
        if: matrix.platform != 'linux-x64'
        run: rm dist/sayso-guard-[0-9]*.tgz

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Check that the tag is the packages' version
        run: test -f "sayso-${GITHUB_REF_NAME#v}.tar.gz" && test -f "sayso-guard-${GITHUB_REF_NAME#v}.tgz"
      - run: sha256sum sayso* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes --repo "$GITHUB_REPOSITORY" ./*
        env:
          GH_TOKEN: ${{ github.token }}
