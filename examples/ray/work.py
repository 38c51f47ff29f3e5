"""Submits work that an empty cluster cannot run, and prints where it ran.

Usage: python work.py [GCS_ADDRESS]. See docs/ray.md for the head and for tickscale.
"""

import os
import sys
import time
from typing import Any

import ray


def work(name: str) -> str:
    time.sleep(5)
    return f"{name} ran on {os.environ['RAY_NODE_TYPE_NAME']} node {os.environ['RAY_CLOUD_INSTANCE_ID']}"


def main() -> None:
    ray.init(address=sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:6379")
    task: Any = ray.remote(work)
    waiting = [task.options(num_cpus=1, num_gpus=1).remote("the GPU task")]
    waiting += [task.options(num_cpus=1).remote(f"CPU task {i}") for i in range(3)]
    print("4 tasks wait for nodes; `tickscale status --watch` shows them come and go")
    while waiting:
        done, waiting = ray.wait(waiting)
        print(ray.get(done[0]))


if __name__ == "__main__":
    main()
