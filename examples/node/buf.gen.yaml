version: v2
clean: true
inputs:
  - directory: ../../proto
plugins:
  - local: protoc-gen-ts_proto
    out: src/generated
    opt:
      # A number holds 53 bits, and generations, coordinates and checksums need 64. Neither
      # leave this out nor, with @grpc/proto-loader, use `longs: Number`, which rounds silently.
      - forceLong=bigint
      - outputServices=nice-grpc
      - outputServices=generic-definitions
      - useExactTypes=false
      - importSuffix=.js
