"""Ray programs that use a library as its users do, while an operator retires a node under them.

Usage: cases.py CASE. A case fails by raising. TICKSCALE names the binary, and TICKSCALE_ADDRESS its server.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ray

PATIENCE = 180
PREEMPTED = 3  # Ray's number for a node that was ended after its drain's deadline


def tickscale(*words: str) -> str:
    command = [os.environ["TICKSCALE"], *words]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return output.stdout


def until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what}:\n{tickscale('explain', '--all')}")
        time.sleep(0.25)
    print(time.strftime("%X"), what, flush=True)


def machine() -> str:
    return os.environ["RAY_CLOUD_INSTANCE_ID"]


def node_of(machine_id: str) -> Any:
    for node in json.loads(tickscale("snapshot"))["nodes"]:
        if node.get("instance", {}).get("machine_id") == machine_id:
            return node
    return {"state": "TERMINATED"}


def await_explained(name: str, text: str) -> None:
    def says_so() -> bool:
        try:
            return text in " ".join(tickscale("explain", name).split())
        except subprocess.CalledProcessError:
            return False  # the name has yet to be reported

    until(f"explain {name} says {text!r}", says_so)


def await_gone(machine_id: str) -> None:
    until(f"{machine_id} goes", lambda: node_of(machine_id)["state"] == "TERMINATED")


def retire(machine_id: str, *flags: str, says: str) -> None:
    output = tickscale("retire", machine_id, *flags)
    assert says in output, output


def outlasts_idle_timeout(machine_id: str) -> None:
    """Waits until Ray has called a node idle for three of its time-outs."""
    from ray.autoscaler.v2.sdk import get_cluster_resource_state

    def long_idle() -> bool:
        gcs = ray._private.worker.global_worker.gcs_client
        nodes = get_cluster_resource_state(gcs).node_states
        return any(
            n.instance_id == machine_id and n.idle_duration_ms > 6000 for n in nodes
        )

    until(f"{machine_id} is idle to Ray", long_idle)


def owners() -> None:
    """A finished task's worker owns an actor, and then an object, on another node."""

    class Cache:
        def where(self) -> str:
            return machine()

    def make() -> Any:
        not_here = {"ray.io/node-id": "!" + ray.get_runtime_context().get_node_id()}
        cache = ray.remote(Cache).options(num_cpus=1, label_selector=not_here).remote()
        ray.get(cache.where.remote())
        large = ray.remote(lambda: b"x" * 200_000)
        elsewhere = {"ray.io/node-group": "head"}
        stored = large.options(num_cpus=0, label_selector=elsewhere).remote()
        ray.wait([stored], fetch_local=False)
        return machine(), cache, stored

    maker, cache, stored = ray.get(ray.remote(make).options(num_cpus=2).remote())
    await_explained(maker, "is held by owner of actor")
    outlasts_idle_timeout(maker)
    host = ray.get(cache.where.remote())
    assert host != maker
    ray.kill(cache)
    await_gone(host)
    await_explained(maker, "is held by owner of objects")
    assert len(ray.get(stored)) == 200_000
    del stored, cache
    await_gone(maker)


class Traffic:
    """Clients that each send one request after another, and never retry."""

    def __init__(self) -> None:
        self.answers: list[tuple[str, str]] = []
        self.failures: list[OSError] = []
        self.stopping = threading.Event()
        self.clients = [
            threading.Thread(target=self.send, daemon=True) for _ in range(3)
        ]
        for client in self.clients:
            client.start()

    def send(self) -> None:
        while not self.stopping.is_set():
            try:
                url = "http://127.0.0.1:8000/"
                with urllib.request.urlopen(url, timeout=PATIENCE) as reply:
                    self.answers.append(tuple(json.load(reply)))
            except OSError as error:
                self.failures.append(error)
                self.stopping.wait(0.1)

    def replicas(self) -> int:
        return len(set(self.answers))

    def stop(self) -> None:
        self.stopping.set()
        for client in self.clients:
            client.join()
        print(len(self.answers), "requests were answered")
        assert not self.failures, self.failures


def move_replicas(count: int) -> None:
    """Retires the node of all replicas. Each new one checks, once it has loaded, that another still serves."""
    from ray import serve

    folder = Path(tempfile.mkdtemp())

    class Model:
        def __init__(self) -> None:
            time.sleep(3)  # loading, during which its actor is alive already
            others = [
                p for p in folder.glob("[0-9]*") if Path("/proc", p.name).exists()
            ]
            (folder / str(os.getpid())).write_text(str(len(others)))

        async def __call__(self, _request: object) -> list[str]:
            await asyncio.sleep(0.5)
            return [machine(), str(os.getpid())]

    deployment = serve.deployment(
        num_replicas=count,
        ray_actor_options={"num_cpus": 1},
        health_check_period_s=1,
        graceful_shutdown_wait_loop_s=0.5,
        logging_config={"enable_access_log": False},
    )(Model)
    serve.start(proxy_location="HeadOnly", logging_config={"enable_access_log": False})
    serve.run(deployment.bind(), name="shop")
    traffic = Traffic()
    until("each replica serves", lambda: traffic.replicas() == count)
    (old,) = {machine_id for machine_id, _ in traffic.answers}
    await_explained("Model", f"{count} x {{1 CPU}}")
    retire(old, says="will be moved")
    await_gone(old)
    until("each new replica serves", lambda: traffic.replicas() == 2 * count)
    traffic.stop()
    for pid in {pid for machine_id, pid in traffic.answers if machine_id != old}:
        assert int((folder / pid).read_text()) > 0, "no replica served for a while"
    serve.shutdown()


def consolidate() -> None:
    """Two replicas are left alone on a large node, and tickscale moves them to a small one by itself."""
    from ray import serve

    class Ballast:
        def where(self) -> str:
            return machine()

    class Model:
        async def __call__(self, _request: object) -> list[str]:
            await asyncio.sleep(0.5)
            return [machine(), str(os.getpid())]

    ballast = ray.remote(Ballast).options(num_cpus=4).remote()
    large = ray.get(ballast.where.remote())
    deployment = serve.deployment(
        num_replicas=2,
        ray_actor_options={"num_cpus": 1},
        health_check_period_s=1,
        graceful_shutdown_wait_loop_s=0.5,
        logging_config={"enable_access_log": False},
    )(Model)
    serve.start(proxy_location="HeadOnly", logging_config={"enable_access_log": False})
    serve.run(deployment.bind(), name="shop")
    traffic = Traffic()
    until("each replica serves", lambda: traffic.replicas() == 2)
    assert {machine_id for machine_id, _ in traffic.answers} == {large}
    await_explained(large, "cannot be moved")
    ray.kill(ballast)
    until("each new replica serves", lambda: traffic.replicas() == 4)
    await_gone(large)
    traffic.stop()
    serve.shutdown()


def data() -> None:
    """A pool of actors starts on an empty cluster, and loses a node half-way."""
    rows, folder = 40, Path(tempfile.mkdtemp())

    class Double:
        def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
            (folder / machine()).touch()
            time.sleep(0.1 if (folder / "moved").exists() else 2)
            return {"id": batch["id"] * 2}

    def operate() -> None:
        until("the pool works", lambda: any(folder.iterdir()))
        old = next(folder.iterdir()).name
        await_explained(old, "MapWorker")
        retire(old, says="will be moved: actor MapWorker")
        until("the pool has moved", lambda: len(list(folder.iterdir())) > 1)
        (folder / "moved").touch()
        await_gone(old)

    config = ray._private.state.state.get_cluster_config()
    assert config.node_group_configs[0].resources["CPU"] == 2, config
    ray.data.DataContext.get_current().enable_progress_bars = False
    pool = ray.data.ActorPoolStrategy(size=1)
    source = ray.data.range(rows, override_num_blocks=rows)
    dataset = source.map_batches(Double, compute=pool, num_cpus=1, batch_size=1)
    with ThreadPoolExecutor() as threads:
        operator = threads.submit(operate)
        doubled = sorted(row["id"] for row in dataset.iter_rows())
        operator.result()
    assert doubled == list(range(0, 2 * rows, 2)), doubled


def tune() -> None:
    """Runs as a submitted job. Each trial runs until it finds itself on a second machine."""
    from ray import tune

    folder = Path(os.environ["FOLDER"])

    def trial(config: dict[str, int]) -> None:
        mark = folder / f"trial-{config['number']}"
        if not mark.exists():
            mark.write_text(machine())
        while mark.read_text() == machine():
            tune.report({"done_on": ""})
            time.sleep(1)
        tune.report({"done_on": machine()})

    results = tune.Tuner(
        trial,
        param_space={"number": tune.grid_search([0, 1])},
        run_config=tune.RunConfig(storage_path=str(folder / "results"), verbose=0),
    ).fit()
    assert not results.errors, results.errors
    assert [bool(result.metrics["done_on"]) for result in results] == [True, True]


def job() -> None:
    """A submitted job tunes, and its trials outlast the deadline of their node."""
    from ray.job_submission import JobSubmissionClient

    folder = Path(tempfile.mkdtemp())
    jobs = JobSubmissionClient(os.environ["DASHBOARD"])
    jobs.submit_job(
        submission_id="nightly",
        entrypoint=f"{sys.executable} {__file__} tune",
        metadata={"team": "search", "password": "hunter2"},
        runtime_env={"env_vars": {"FOLDER": str(folder), "TOKEN": "hunter2"}},
    )

    def has_ended() -> bool:
        return bool(jobs.get_job_status("nightly").is_terminal())

    def marks() -> list[str]:
        return [text for path in folder.glob("trial-*") if (text := path.read_text())]

    until("both trials run", lambda: len(marks()) == 2 or has_ended())
    assert not has_ended(), jobs.get_job_logs("nightly")
    (old,) = set(marks())
    await_explained("nightly", "has team=search")
    await_explained(old, "of job nightly")
    assert "hunter2" not in tickscale("snapshot")
    ray_id = node_of(old)["framework_id"]
    retire(old, "--deadline", "12s", says="will be lost unless it ends by the deadline")
    until("the job ends", has_ended)
    assert jobs.get_job_status("nightly") == "SUCCEEDED", jobs.get_job_logs("nightly")
    (node,) = [node for node in ray.nodes() if node["NodeID"] == ray_id]
    assert node["DeathReason"] == PREEMPTED, node


def main() -> None:
    case = sys.argv[1]
    hook = {"RAY_SERVE_CONTROLLER_CALLBACK_IMPORT_PATH": "tickscale_serve_hook.install"}
    ray.init(address="auto", runtime_env={"env_vars": hook} if case == "hook" else None)
    cases: dict[str, Callable[[], None]] = {
        "owners": owners,
        "serve": lambda: move_replicas(2),
        "hook": lambda: move_replicas(1),
        "consolidate": consolidate,
        "data": data,
        "job": job,
        "tune": tune,
    }
    cases[case]()


if __name__ == "__main__":
    main()
