# goreleaser release --snapshot --clean builds the archives into dist/.
version: 2
project_name: toolcrib

builds:
  - main: ./cmd/toolcrib
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true] # Go stamps the version, from the tag
    ldflags: [-s]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    name_template: "{{ .ProjectName }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    files: [LICENSE, README.md, CHANGELOG.md, toolcrib.schema.json, docs/*.md, docs/reference/*.md, docs/contributing/*.md, docs/*.png]

checksum:
  name_template: checksums.txt

changelog:
  disable: true # CHANGELOG.md is written for users
