version: "2"
run:
  build-tags: [e2e, mutants]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      # Imports go one way: cmd, internal/cli, internal/app, services, then the rest of internal and pkg.
      # Names are prefixes. A strict rule refuses what it does not allow. Tests may import anything.
      rules:
        cmd:
          list-mode: strict
          files:
            - "${base-path}/cmd/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/tickscale/tickscale/internal/cli
        below-cli:
          list-mode: lax
          files:
            - "${base-path}/internal/**"
            - "${base-path}/pkg/**"
            - "${base-path}/services/**"
            - "!${base-path}/internal/cli/**"
            - "!$test"
          deny:
            - {pkg: github.com/tickscale/tickscale/internal/cli, desc: only cmd imports the commands}
        below-app:
          list-mode: lax
          files:
            - "${base-path}/internal/**"
            - "${base-path}/pkg/**"
            - "${base-path}/services/**"
            - "!${base-path}/internal/cli/**"
            - "!${base-path}/internal/app/**"
            - "!$test"
          deny:
            - {pkg: github.com/tickscale/tickscale/internal/app, desc: only the commands import the wiring}
        below-services:
          list-mode: lax
          files:
            - "${base-path}/internal/**"
            - "${base-path}/pkg/**"
            - "!${base-path}/internal/cli/**"
            - "!${base-path}/internal/app/**"
            - "!$test"
          deny:
            - {pkg: github.com/tickscale/tickscale/services, desc: only the commands and the wiring import a service}
        # A new service needs a rule like these.
        instancemanager:
          list-mode: lax
          files:
            - "${base-path}/services/instancemanager/**"
            - "!$test"
          allow:
            - github.com/tickscale/tickscale/services/instancemanager
          deny: &other-services
            - {pkg: github.com/tickscale/tickscale/services, desc: services meet only through the API}
        metrics:
          list-mode: lax
          files:
            - "${base-path}/services/metrics/**"
            - "!$test"
          allow:
            - github.com/tickscale/tickscale/services/metrics
          deny: *other-services
        raybridge:
          list-mode: lax
          files:
            - "${base-path}/services/raybridge/**"
            - "!$test"
          allow:
            - github.com/tickscale/tickscale/services/raybridge
          deny: *other-services
        scheduler:
          list-mode: lax
          files:
            - "${base-path}/services/scheduler/**"
            - "!$test"
          allow:
            - github.com/tickscale/tickscale/services/scheduler
          deny: *other-services
        simulator:
          list-mode: lax
          files:
            - "${base-path}/services/simulator/**"
            - "!$test"
          allow:
            - github.com/tickscale/tickscale/services/simulator
          deny: *other-services
        statemanager:
          list-mode: lax
          files:
            - "${base-path}/services/statemanager/**"
            - "!$test"
          allow:
            - github.com/tickscale/tickscale/services/statemanager
          deny: *other-services
        # Everything may import the rules, so they import almost nothing.
        policy:
          list-mode: strict
          files:
            - "${base-path}/internal/policy/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/robfig/cron
            - github.com/tickscale/tickscale/internal/policy
            - github.com/tickscale/tickscale/internal/shallow
            - github.com/tickscale/tickscale/pkg/api
            - github.com/tickscale/tickscale/pkg/resources
            - google.golang.org/protobuf
        # The core and the planner import only what is itself pure.
        pure:
          list-mode: strict
          files:
            - "${base-path}/internal/core/**"
            - "${base-path}/pkg/plan/**"
            - "!$test"
          allow:
            - $gostd
            - github.com/tickscale/tickscale/internal/api/v1
            - github.com/tickscale/tickscale/internal/core
            - github.com/tickscale/tickscale/internal/policy
            - github.com/tickscale/tickscale/internal/shallow
            - github.com/tickscale/tickscale/pkg/api
            - github.com/tickscale/tickscale/pkg/plan
            - github.com/tickscale/tickscale/pkg/resources
            - google.golang.org/protobuf
        no-io:
          list-mode: lax
          files:
            - "${base-path}/internal/core/**"
            - "${base-path}/internal/policy/**"
            - "${base-path}/pkg/plan/**"
            - "${base-path}/pkg/resources/**"
            - "!$test"
          deny:
            - {pkg: crypto/rand, desc: the caller hands in ids}
            - {pkg: io/fs, desc: pure code does no I/O}
            - {pkg: io/ioutil, desc: pure code does no I/O}
            - {pkg: log, desc: pure code returns events for its caller to log}
            - {pkg: net$, desc: pure code does no I/O}
            - {pkg: net/http, desc: pure code does no I/O}
            - {pkg: os, desc: pure code does no I/O}
            - {pkg: syscall, desc: pure code does no I/O}
        config:
          list-mode: lax
          files:
            - "${base-path}/internal/config/**"
            - "!$test"
          deny:
            - {pkg: github.com/tickscale/tickscale/internal/render, desc: the config is only parsed here}
            - {pkg: github.com/tickscale/tickscale/internal/rpc, desc: the config is only parsed here}
