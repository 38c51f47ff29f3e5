"""A Ray driver that does what a Go test says: one JSON command a line in, one JSON answer a line out.

Each task and actor writes its machine's id to FOLDER/NAME/INDEX when it starts, and runs until it is released.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import ray
from ray._private.metrics_agent import PrometheusServiceDiscoveryWriter
from ray.autoscaler.sdk import request_resources
from ray.job_config import JobConfig
from ray.util.placement_group import (
    placement_group,
    placement_group_table,
    remove_placement_group,
)
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy


def announce(path: Path) -> None:
    draft = path.with_name("." + path.name)
    draft.write_text(os.environ["RAY_CLOUD_INSTANCE_ID"])
    draft.rename(path)


def hold(path: Path) -> None:
    announce(path)
    while path.exists():
        time.sleep(0.1)


def nap(seconds: float) -> None:
    time.sleep(seconds)


class Holder:
    def __init__(self, path: Path) -> None:
        announce(path)

    def pid(self) -> int:
        return os.getpid()


class Driver:
    """Each public method is a command."""

    def __init__(self, address: str, folder: Path) -> None:
        self._address = address
        self._folder = folder
        self._tasks: dict[str, list[Any]] = {}
        self._actors: dict[str, list[Any]] = {}
        self._groups: dict[str, Any] = {}
        self._hold: Any = ray.remote(hold)
        self._nap: Any = ray.remote(nap)
        self._holder: Any = ray.remote(Holder)

    def _paths(self, name: str, count: int) -> list[Path]:
        (self._folder / name).mkdir()
        return [self._folder / name / str(i) for i in range(count)]

    def _options(self, options: dict[str, Any]) -> dict[str, Any]:
        if group := options.pop("in_group", None):
            options["scheduling_strategy"] = PlacementGroupSchedulingStrategy(
                self._groups[group]
            )
        return options

    def tasks(self, name: str, count: int, options: dict[str, Any]) -> float:
        task = self._hold.options(max_retries=0, **self._options(options))
        paths = self._paths(name, count)
        submitted = time.time()
        self._tasks[name] = [task.remote(path) for path in paths]
        return submitted

    def actors(self, name: str, count: int, options: dict[str, Any]) -> None:
        actor = self._holder.options(**self._options(options))
        self._actors[name] = [actor.remote(path) for path in self._paths(name, count)]

    def group(self, name: str, strategy: str, bundles: list[dict[str, float]]) -> None:
        self._groups[name] = placement_group(bundles, strategy=strategy)

    def request(self, bundles: list[dict[str, Any]]) -> None:
        request_resources(bundles=bundles)

    def burst(self, count: int, seconds: float) -> None:
        ray.get([self._nap.remote(seconds) for _ in range(count)])

    def pids(self, name: str) -> list[int]:
        """Fails if one of the actors has died."""
        return list(ray.get([actor.pid.remote() for actor in self._actors[name]]))

    def finish(self, name: str) -> str:
        """Lets tasks end, and returns the class of the error that one raised, if any did."""
        tasks = self._tasks.pop(name)
        try:
            while tasks:
                for path in (self._folder / name).glob("[0-9]*"):
                    path.unlink()
                done, tasks = ray.wait(tasks, timeout=0.1)
                ray.get(done)
        except ray.exceptions.RayError as error:
            return type(error).__name__
        return ""

    def cancel(self, name: str) -> None:
        for task in self._tasks.pop(name, []):
            ray.cancel(task, force=True)
        for actor in self._actors.pop(name, []):
            ray.kill(actor)
        if group := self._groups.pop(name, None):
            remove_placement_group(group)

    def groups(self) -> dict[str, str]:
        """Returns the state of every group that the cluster has known, by id."""
        return {key: group["state"] for key, group in placement_group_table().items()}

    def jobs(self) -> list[str]:
        """Lists jobs as the dashboard does, for which the GCS calls each live one's driver."""
        return [
            job.entrypoint
            for job in ray._private.worker.global_worker.gcs_client.get_all_job_info().values()
        ]

    def targets(self) -> list[str]:
        """Returns what Ray would list in its Prometheus discovery file."""
        writer: Any = PrometheusServiceDiscoveryWriter
        content = writer(self._address, str(self._folder)).get_file_discovery_content()
        return list(json.loads(content)[0]["targets"])


def main() -> None:
    address, folder, *metadata = sys.argv[1:]
    job = JobConfig(metadata=dict(item.split("=", 1) for item in metadata))
    ray.init(address=address, log_to_driver=False, job_config=job)
    driver = Driver(address, Path(folder))
    with open(3) as commands, open(4, "w", buffering=1) as answers:
        for line in commands:
            command, *arguments = json.loads(line)
            print(json.dumps(getattr(driver, command)(*arguments)), file=answers)


if __name__ == "__main__":
    main()
