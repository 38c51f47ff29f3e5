# Work that never ends: one piece that runs, and one that fits no type.
boot_time: 100ms
work:
  - {name: runs, resources: {CPU: 4}}
  - {name: waits, resources: {CPU: 64}}
