name: Release

# Pushing a tag such as v1.2.3 publishes the archives, the image, the chart and the plain manifest.
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

env:
  REGISTRY: ghcr.io

jobs:
  tag:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      # Helm needs a semantic version, and an image's tag can have no "+".
      - name: Check the tag
        run: |
          number='(0|[1-9][0-9]*)'
          part="($number|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
          version="^v$number\.$number\.$number(-$part(\.$part)*)?$"
          if [[ ! $GITHUB_REF_NAME =~ $version ]]; then
            echo "::error::$GITHUB_REF_NAME cannot name both a chart and an image; write it like v1.2.3 or v1.2.3-rc.1"
            exit 1
          fi

  test:
    needs: tag
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0

      # A registry takes only lower case.
      - name: Name the image and the chart's folder
        run: |
          echo "IMAGE=$REGISTRY/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          echo "CHARTS=oci://$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}/charts" >>"$GITHUB_ENV"

      - name: Build the archives
        run: make dist VERSION="$GITHUB_REF_NAME"

      - name: Point the chart and the manifest at this release's image
        run: |
          chart=$(mktemp -d)/jobherald
          cp -R deploy/helm/jobherald "$chart"
          sed -i "s|^  repository: jobherald$|  repository: $IMAGE|" "$chart/values.yaml"
          helm package "$chart" --version "${GITHUB_REF_NAME#v}" --app-version "$GITHUB_REF_NAME" --destination dist
          helm template dist/*.tgz | grep -F "image: \"$IMAGE:$GITHUB_REF_NAME\""
          sed "s|image: \"jobherald:dev\"|image: \"$IMAGE:$GITHUB_REF_NAME\"|" deploy/manifest/jobherald.yaml >dist/jobherald.yaml
          grep -F "image: \"$IMAGE:$GITHUB_REF_NAME\"" dist/jobherald.yaml
          (cd dist && sha256sum -- *.tgz jobherald.yaml >>checksums.txt)

      - name: Push the image and the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --provenance true --sbom true --push \
            --build-arg VERSION="$GITHUB_REF_NAME" --build-arg REVISION="$GITHUB_SHA" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$IMAGE:$GITHUB_REF_NAME" .
          helm push dist/*.tgz "$CHARTS"

      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes --prerelease=${{ contains(github.ref_name, '-') }} dist/*
