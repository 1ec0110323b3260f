# satchel alone, with certificate authorities, as an unprivileged user. See docs/install.md.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=v0.0.0-docker
RUN OUT=/dist scripts/release "$VERSION" "linux/$(go env GOARCH)"
RUN mkdir -p /image/opt/satchel /image/etc/ssl/certs /own/data /own/tmp \
 && tar -xzf /dist/*.tar.gz --strip-components=1 -C /image/opt/satchel \
 && cp /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/

FROM scratch
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /own/ /
USER 65532:65532
ENV HOME=/data PATH=/opt/satchel
WORKDIR /data
VOLUME /data
ENTRYPOINT ["/opt/satchel/satchel"]
CMD ["serve"]
