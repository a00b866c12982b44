# Builds the release archives into dist/. See "Releasing" in docs/architecture.md.
version: 2
project_name: tsugi

builds:
  - main: ./cmd/tsugi
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X tsugi/internal/cli.version={{ .Version }}"]

archives:
  - name_template: "tsugi_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files: [LICENSE, README*, CHANGELOG.md, docs/*, deploy/*, corpus/README.md, scripts/README.md]

checksum:
  name_template: checksums.txt

# GoReleaser reads a tag only in a checkout that has a remote. A snapshot works in any.
snapshot:
  version_template: '{{ envOrDefault "VERSION" (printf "%s-dev" .Version) }}'

# The archives are the whole release: nothing is uploaded.
release:
  disable: true
changelog:
  disable: true
