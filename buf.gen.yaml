version: v2
inputs:
  - directory: proto
plugins:
  - local: [go, tool, protoc-gen-go]
    out: .
    opt: module=github.com/tickscale/tickscale
  - local: [go, tool, protoc-gen-go-grpc]
    out: .
    opt: module=github.com/tickscale/tickscale
  - local: [go, run, ./tools/apidoc]
    out: .
    strategy: all
