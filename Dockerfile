# Build it with `make image`, or for both architectures with:
#   docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=v1.2.3 .
ARG BUILDER_IMAGE=docker.io/library/golang:1.26
ARG BASE_IMAGE=scratch

# The compiler runs natively and cross-compiles, so no emulator is needed.
FROM --platform=$BUILDPLATFORM $BUILDER_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION
ARG REVISION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /out/jobherald \
    -ldflags "-s -w -X github.com/jobherald/jobherald/cmd.version=$VERSION -X github.com/jobherald/jobherald/cmd.revision=$REVISION" \
    ./cmd/jobherald

# Time zones are compiled into the binary.
FROM $BASE_IMAGE
ARG VERSION
ARG REVISION
LABEL org.opencontainers.image.title=jobherald \
      org.opencontainers.image.licenses=Apache-2.0 \
      org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.revision=$REVISION
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /out/jobherald /usr/local/bin/jobherald
COPY LICENSE /LICENSE
ENV PATH=/usr/local/bin:/usr/bin:/bin
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/jobherald"]
CMD ["run"]
