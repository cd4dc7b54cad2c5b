name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
    - uses: actions/checkout@v4
    - uses: mamba-org/setup-micromamba@v2
      with: {init-shell: none}
    - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
    - run: .ci/run
    - run: cargo package --workspace --locked
