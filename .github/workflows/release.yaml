# A tag v<version> publishes the image to this repository's registry, and drafts a release with the
# chart and the plugin.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  check:
    uses: ./.github/workflows/ci.yaml
  advisories:
    uses: ./.github/workflows/advisories.yaml

  plugin:
    strategy:
      matrix:
        include:
        - {os: ubuntu-22.04, platform: linux-amd64}
        - {os: ubuntu-22.04-arm, platform: linux-arm64}
        - {os: macos-latest, platform: darwin-arm64}
    runs-on: ${{ matrix.os }}
    steps:
    - uses: actions/checkout@v4
    - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
    - run: |
        cargo install --locked --path kubectl-appwrapper --root out
        cp LICENSE out/bin
        ln -s kubectl-appwrapper out/bin/kubectl_complete-appwrapper
        tar -czf kubectl-appwrapper-${{ matrix.platform }}.tar.gz -C out/bin .
    - uses: actions/upload-artifact@v4
      with: {name: "${{ matrix.platform }}", path: "*.tar.gz"}

  publish:
    needs: [check, advisories, plugin]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
    - uses: actions/checkout@v4
    - name: The tag is the version
      run: test "$GITHUB_REF_NAME" = "v$(yq .version deploy/Chart.yaml)"
    - uses: docker/setup-buildx-action@v3
    - name: Image and chart
      run: |
        image="ghcr.io/${GITHUB_REPOSITORY,,}"
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
        docker buildx build --platform linux/amd64,linux/arm64 --tag "$image:${GITHUB_REF_NAME#v}" --push .
        yq --inplace ".image.repository = \"$image\"" deploy/values.yaml
        helm package deploy --destination "$RUNNER_TEMP/assets"
    - uses: actions/download-artifact@v4
      with: {path: "${{ runner.temp }}/assets", pattern: "*-a??64", merge-multiple: true}
    - name: Release
      working-directory: ${{ runner.temp }}/assets
      run: |
        sha256sum -- *gz >SHA256SUMS
        gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --notes-file "$GITHUB_WORKSPACE/CHANGELOG.md" -- *
