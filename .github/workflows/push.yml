# Every push, with no GPU.
name: push

on: push

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The README's two commands, each with an empty cache.
      - run: KERNELGATE_CACHE=$(mktemp -d) cargo run -p cargo-kernelgate -- test -p kernelgate
      - run: ci/test

  cpu:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/kernelgate
        with:
          lane: cpu
