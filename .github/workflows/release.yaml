name: Release

# Pushing a tag such as v1.2.3 publishes the archives, the image and the chart.
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  test:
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

      - name: Name the image
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"

      - name: Build the archives
        run: make dist VERSION="$GITHUB_REF_NAME"

      - name: Package the chart, pointed at this release's image
        run: |
          sed -i "s|^  repository: jobherald$|  repository: $IMAGE|" deploy/helm/jobherald/values.yaml
          helm package deploy/helm/jobherald --version "${GITHUB_REF_NAME#v}" --app-version "$GITHUB_REF_NAME" --destination dist
          helm template dist/*.tgz | grep -F "image: \"$IMAGE:$GITHUB_REF_NAME\""
          (cd dist && sha256sum -- *.tgz >>checksums.txt)

      - name: Push the image and the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --provenance true --sbom true --push \
            --build-arg VERSION="$GITHUB_REF_NAME" --build-arg REVISION="$GITHUB_SHA" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$IMAGE:$GITHUB_REF_NAME" .
          helm push dist/*.tgz "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"

      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes --prerelease=${{ contains(github.ref_name, '-') }} dist/*
