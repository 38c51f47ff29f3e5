# A config that gives a warning.
max_workers: 1
available_node_types: {cpu: {resources: {CPU: 1}}}
metadata: {tickscale: {headrom: []}}
