"""Holds three CPUs at once, and prints the machine of each."""

import os
from typing import Any

import ray


class Holder:
    def machine(self) -> str:
        return os.environ["RAY_CLOUD_INSTANCE_ID"]


ray.init(log_to_driver=False)
holder: Any = ray.remote(Holder)
holders = [holder.options(num_cpus=1).remote() for _ in range(3)]
machines = ray.get([each.machine.remote() for each in holders], timeout=150)
print("machines:", *sorted(machines))
