# See "Docker" in docs/operating.md.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# Not the whole folder, where an env file with keys may lie.
COPY cmd cmd
COPY corpus corpus
COPY internal internal
# --build-arg VERSION=0.1.0 sets what tsugi --version prints.
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
      -ldflags "-s -w ${VERSION:+-X tsugi/internal/cli.version=$VERSION}" -o /image/bin/tsugi ./cmd/tsugi \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /image/tmp \
 && install -d -o 65532 -g 65532 /image/var/lib/tsugi

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV XDG_CONFIG_HOME=/etc XDG_STATE_HOME=/var/lib
VOLUME /var/lib/tsugi
EXPOSE 8088
ENTRYPOINT ["/bin/tsugi"]
CMD ["serve", "--config", "/etc/tsugi/tsugi.yaml"]
