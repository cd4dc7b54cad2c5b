name: Advisories
on:
  pull_request:
    paths: [Cargo.lock, deny.toml]
  schedule:
  - cron: "17 5 * * *"
  workflow_call:
permissions:
  contents: read
jobs:
  advisories:
    runs-on: ubuntu-24.04
    steps:
    - uses: actions/checkout@v4
    - uses: EmbarkStudios/cargo-deny-action@v2
      with: {command: check advisories}
