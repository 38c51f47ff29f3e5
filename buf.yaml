version: v2
modules:
  - path: proto
    lint:
      use: [STANDARD, COMMENTS]
      # Enums are nested and unprefixed, so that their JSON reads as RUNNING or IDLE.
      except: [ENUM_VALUE_PREFIX]
      enum_zero_value_suffix: UNSPECIFIED
      # Ray and Kubernetes chose the names in their own APIs.
      ignore_only:
        PACKAGE_VERSION_SUFFIX: [proto/kubernetes, proto/ray]
        RPC_REQUEST_STANDARD_NAME: [proto/ray]
        RPC_RESPONSE_STANDARD_NAME: [proto/ray]
        ENUM_ZERO_VALUE_SUFFIX: [proto/ray]
    breaking:
      use: [FILE]
      ignore: [proto/kubernetes, proto/ray, proto/tickscale/internal/v1/ledger.proto]
  - path: third_party
    lint:
      ignore: [third_party]
    breaking:
      ignore: [third_party]
