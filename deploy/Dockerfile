# Two ways to the same image. Build from the repository's root:
#
#   docker build -f deploy/Dockerfile .                                                  from source
#   scripts/image-root.sh && docker build -f deploy/Dockerfile --target prebuilt .       pulls nothing

FROM scratch AS base
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 7420 7421
ENTRYPOINT ["tickscale"]

# The classic builder runs every stage above its target. So this one comes before the Go stage, and must pass in a fresh
# clone too: a pattern may match nothing, as long as another source exists.
FROM base AS prebuilt
# A new volume takes the owner of the folder that it covers.
COPY --chown=65532:65532 LICENSE bin/image/owne[d] /
COPY LICENSE bin/image/roo[t] /
WORKDIR /data

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN scripts/image-root.sh

FROM base AS source
COPY LICENSE /
COPY --from=build /src/bin/image/root /
COPY --from=build --chown=65532:65532 /src/bin/image/owned /
WORKDIR /data
