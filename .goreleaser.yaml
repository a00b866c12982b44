# Builds the release archives into dist/. See "Releasing" in docs/operating.md.
version: 2
project_name: tsugi

builds:
  - main: ./cmd/tsugi
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X tsugi/internal/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - name_template: "tsugi_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files: [LICENSE, README*, docs/*, deploy/*]

checksum:
  name_template: checksums.txt

# The archives are the whole release: nothing is uploaded, so no remote or token is needed.
release:
  disable: true
changelog:
  disable: true
