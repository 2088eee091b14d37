#!/usr/bin/env bash
# Builds a release's archives and their checksums into dist/. `make dist` calls it.
#   dist.sh VERSION REVISION OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:-devel} revision=$2
shift 2
if [[ $* == *windows/* ]] && ! command -v zip >/dev/null; then
  echo "the archives for Windows need zip; install it, or leave them out of PLATFORMS" >&2
  exit 1
fi

package=github.com/jobherald/jobherald/cmd
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -rf dist
mkdir dist

for platform; do
  os=${platform%/*} arch=${platform#*/}
  name=jobherald_${version#v}_${os}_$arch
  echo "==> $name"
  mkdir "$stage/$name"
  cp LICENSE README.md config.example.yaml "$stage/$name"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -o "$stage/$name/" \
    -ldflags "-s -w -X $package.version=$version -X $package.revision=$revision" ./cmd/jobherald
  if [[ $os == windows ]]; then
    zip -qjX "dist/$name.zip" "$stage/$name"/*
  else
    (cd "$stage/$name" && tar -czf - -- *) >"dist/$name.tar.gz"
  fi
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum jobherald_*; else shasum -a 256 jobherald_*; fi >checksums.txt
