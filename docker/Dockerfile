# From the repository's root: docker build -f docker/Dockerfile -t refresher .

# DuckDB links against the C and C++ libraries, so both images are of one Debian release.
ARG BUILD_IMAGE=golang:1.26-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    go build -ldflags="-s -w" -o /refresher ./cmd/refresher

FROM ${RUNTIME_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /refresher /usr/local/bin/refresher
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
# Mount config.yaml here. Only /tmp needs to be writable: that is where a refresh spills.
WORKDIR /etc/refresher
ENTRYPOINT ["/usr/local/bin/refresher"]
CMD ["run"]
