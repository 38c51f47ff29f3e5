"""Drives Ray's NodeProvider and its node updater for tickscale.

Requests come as JSON lines on descriptor 3, and replies leave on descriptor 4. The adapter decides nothing and
stores nothing: keys, retries and the classes of errors are tickscale's. It ends when descriptor 3 closes.
"""

from __future__ import annotations

import base64
import contextlib
import functools
import json
import logging
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

import yaml
from ray.autoscaler import tags
from ray.autoscaler._private import providers, util
from ray.autoscaler._private.updater import NodeUpdater
from ray.autoscaler.batching_node_provider import BatchingNodeProvider

Json = dict[str, Any]

COMMAND_KEYS = (
    "initialization_commands",
    "setup_commands",
    "head_setup_commands",
    "worker_setup_commands",
    "worker_start_ray_commands",
)

TERMINATE_BATCH = 10

# Ends the command unless a line comes on standard input. So no command outlives an adapter that was killed, while
# whatever a finished command has started stays.
LEASH = 'exec 3<&0 </dev/null; { read -r _ <&3 || kill 0; } >/dev/null 2>&1 & exec "$@" 3<&-'


class NotSent(Exception):
    """Marks an error from before the provider was asked to change anything."""


class Cancelled(BaseException):
    """Passes through the updater, which takes any Exception as a reason to try again."""


class Watch:
    """Knows how long each call to a provider has been running, and when a tag was last written."""

    def __init__(self) -> None:
        self._calls: dict[object, tuple[str, float]] = {}
        self._tagged_at = time.monotonic()

    def around(self, name: str, call: Callable[..., Any]) -> Callable[..., Any]:
        def watched(*args: Any, **kwargs: Any) -> Any:
            token = object()
            self._calls[token] = (name, time.monotonic())
            try:
                return call(*args, **kwargs)
            finally:
                del self._calls[token]
                if name == "set_node_tags":
                    self._tagged_at = time.monotonic()

        return watched

    def report(self) -> Json:
        now = time.monotonic()
        calls = self._calls.copy().values()
        return {
            "calls": [{"name": name, "seconds": now - began} for name, began in calls],
            "seconds_since_tag": now - self._tagged_at,
        }


WATCH = Watch()


class Watched:
    """A NodeProvider whose calls are watched."""

    def __init__(self, provider: Any) -> None:
        self.inner = provider
        self.batching = isinstance(provider, BatchingNodeProvider)
        # A batching provider's list discards the changes that it has not sent.
        self.turn: Any = threading.Lock() if self.batching else contextlib.nullcontext()

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.inner, name)
        return WATCH.around(name, value) if callable(value) else value

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        with self.turn:
            with not_sent():
                if self.batching:
                    self.non_terminated_nodes({})
                if not self.safe_to_scale():
                    raise RuntimeError("the provider says that it is not safe to scale")
            yield
            self.post_process()


@contextlib.contextmanager
def not_sent() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise NotSent from error


@functools.lru_cache(maxsize=4)
def read_config(encoded: str) -> Json:
    """Returns the config as Ray's autoscaler has it. The caller must not change it."""
    config: Json = yaml.safe_load(base64.b64decode(encoded))
    for key in COMMAND_KEYS:
        if key in config and config[key] is None:
            config[key] = []
    if "no_restart" in config:  # `ray up` has prepared it
        return config
    kind = config["provider"]["type"]
    if kind not in providers._DEFAULT_CONFIGS:
        config = {key: [] for key in COMMAND_KEYS} | config
        if kind != "external":
            return dict(util.merge_setup_commands(config))
    return dict(util.prepare_config(config))


PROVIDERS: dict[str, Watched] = {}
OPENING = threading.Lock()


class Commands:
    """Stands in for the subprocess module, and sends what commands print to tickscale."""

    DEVNULL = subprocess.DEVNULL

    def __init__(self, request: Request) -> None:
        self._request = request

    def check_call(self, command: Any, **options: Any) -> int:
        self._run(command, options, None)
        return 0

    def check_output(self, command: Any, **options: Any) -> bytes:
        with tempfile.TemporaryFile() as output:
            self._run(command, options, output)
            output.seek(0)
            return output.read()

    def _run(self, command: Any, options: Json, output: IO[bytes] | None) -> None:
        if self._request.cancelled.is_set():
            raise Cancelled
        if isinstance(command, str):
            command = ["sh", "-c", command]
        # A file, since a daemon that the command starts would keep a pipe open.
        with tempfile.TemporaryFile("a+b") as printed:
            process = subprocess.Popen(
                ["sh", "-c", LEASH, "sh", *command],
                stdin=subprocess.PIPE,
                stdout=output or printed,
                stderr=printed,
                env=options.get("env"),
                cwd=options.get("cwd"),
                start_new_session=True,
                bufsize=0,
            )
            assert process.stdin is not None
            with process:
                self._follow(process, printed.fileno())
                with contextlib.suppress(BrokenPipeError):
                    process.stdin.write(b"\n")
        if process.returncode != 0:
            self._request.print(f"[exit status {process.returncode}]\n")
            # Ray prints the command of this error, which may hold a secret.
            raise subprocess.CalledProcessError(process.returncode, "a command")

    def _follow(self, process: subprocess.Popen[bytes], printed: int) -> None:
        offset, running = 0, True
        while running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
                running = False
            if self._request.cancelled.is_set():
                raise Cancelled
            end = os.fstat(printed).st_size
            while offset < end and (chunk := os.pread(printed, 1 << 16, offset)):
                offset += len(chunk)
                self._request.print(chunk.decode(errors="replace"))


class Request:
    """One request. Each method whose name begins with do_ is an operation."""

    def __init__(self, fields: Json, send: Callable[[Json], None]) -> None:
        self.fields = fields
        self.cancelled = threading.Event()
        self._send = send

    def print(self, text: str) -> None:
        self._send({"id": self.fields["id"], "output": text})

    def serve(self) -> None:
        reply: Json = {"id": self.fields["id"]}
        try:
            with not_sent():
                self.config = read_config(self.fields["config"])
                self.provider = self._open_provider()
            operation = getattr(self, "do_" + self.fields["op"])
            reply["result"] = operation(**self.fields["args"])
        except BaseException as error:  # noqa: BLE001 - Ray's providers also call sys.exit
            reply["error"] = describe(error)
        self._send(reply)

    def _open_provider(self) -> Watched:
        section, name = self.config["provider"], self.fields["cluster"]
        key = json.dumps([section, self.fields["lane"]], sort_keys=True, default=str)
        with OPENING:
            if key not in PROVIDERS:
                build = WATCH.around("__init__", providers._get_node_provider)
                provider = build(section, name, use_cache=False)
                if lists_hosts(section):
                    from ray.autoscaler._private.local import node_provider

                    node_provider.record_local_head_state_if_needed(provider)
                PROVIDERS[key] = Watched(provider)
            return PROVIDERS[key]

    def do_open(self) -> Json:
        return {}

    def do_list(self, expected: list[str]) -> Json:
        """Lists the nodes, and asks after each expected one that the list lacks, since lists can be partial."""
        with self.provider.turn:
            ids, gone = list(self.provider.non_terminated_nodes({})), []
            nodes = [self._describe_node(node_id) for node_id in ids]
            for node_id in sorted(set(expected) - set(ids)):
                try:
                    if self.provider.is_terminated(node_id):
                        gone.append(node_id)
                    else:
                        nodes.append(self._describe_node(node_id))
                except Exception as error:  # noqa: BLE001 - any other error says nothing
                    if describe(error)["status"] == 404:
                        gone.append(node_id)
        return {"nodes": nodes, "gone": gone}

    def _describe_node(self, node_id: str) -> Json:
        found = self.provider.node_tags(node_id)
        node: Json = {"id": str(node_id), "tags": {k: str(v) for k, v in found.items()}}
        with contextlib.suppress(Exception):  # a host name that does not resolve
            node["address"] = str(self.provider.internal_ip(node_id) or "")
        if found.get(tags.TAG_RAY_NODE_STATUS) == tags.STATUS_UNINITIALIZED:
            with contextlib.suppress(NotImplementedError):
                node["not_running"] = not self.provider.is_running(node_id)
        return node

    def do_create(self, node_type: str, count: int, request: str) -> Json:
        with not_sent():
            settings = self.config["available_node_types"][node_type]
            node_config = json.loads(json.dumps(settings.get("node_config") or {}))
            launch_hash = util.hash_launch_conf(node_config, self._auth())
        with self.provider.changing():
            made = self.provider.create_node_with_resources_and_labels(
                node_config,
                {
                    tags.TAG_RAY_NODE_NAME: f"ray-{self.fields['cluster']}-worker",
                    tags.TAG_RAY_NODE_KIND: tags.NODE_KIND_WORKER,
                    tags.TAG_RAY_NODE_STATUS: tags.STATUS_UNINITIALIZED,
                    tags.TAG_RAY_USER_NODE_TYPE: node_type,
                    tags.TAG_RAY_LAUNCH_CONFIG: launch_hash,
                    "ray-launch-request": request,
                },
                count,
                dict(settings.get("resources") or {}),
                dict(settings.get("labels") or {}),
            )
        return {"ids": [str(key) for key in made] if isinstance(made, dict) else None}

    def do_terminate(self, nodes: dict[str, str], stop_ray: bool) -> Json:
        """Ends nodes, given with their types. Returns the cause for each that it could not."""
        failed = {}
        if stop_ray:
            with ThreadPoolExecutor(32) as pool:
                causes = pool.map(self._stop_ray, nodes.keys(), nodes.values())
            failed = {node_id: why for node_id, why in zip(nodes, causes) if why}
        ending = [node_id for node_id in nodes if node_id not in failed]
        # Many providers end one machine after another, so a long batch would seem to hang.
        for start in range(0, len(ending), TERMINATE_BATCH):
            failed |= self._end(ending[start : start + TERMINATE_BATCH])
        if lists_hosts(self.config["provider"]):
            send_to_back(self.provider.state, ending)
        return {"failed": failed}

    def _end(self, ids: list[str]) -> dict[str, str]:
        """Halves a batch that fails, so that one machine cannot keep the others running."""
        try:
            with self.provider.changing():
                self.provider.terminate_nodes(ids)
        except Exception as error:  # noqa: BLE001
            if (half := len(ids) // 2) > 0:
                return self._end(ids[:half]) | self._end(ids[half:])
            return {ids[0]: describe(error)["message"]}
        return {}

    def _stop_ray(self, node_id: str, node_type: str) -> str:
        starts = self.config["worker_start_ray_commands"]
        stops = [c for c in starts if "ray stop" in c and "ray start" not in c]
        try:
            runner = self._updater(node_id, node_type, {}, "", "").cmd_runner
            runner.run("true", timeout=10, run_env="host")
        except Exception as error:  # noqa: BLE001
            return f"cannot reach the host to stop Ray: {describe(error)['message']}"
        # It fails where the set-up never came so far as to install Ray or to start its container.
        with contextlib.suppress(Exception):
            runner.run(stops[0] if stops else "ray stop", timeout=10)
        return ""

    def do_update(
        self, node_id: str, node_type: str, instance_type: str, head_ip: str, skip: str
    ) -> Json:
        head = {"RAY_HEAD_IP": head_ip or util.services.get_node_ip_address()}
        node = {
            "RAY_CLOUD_INSTANCE_ID": node_id,
            "RAY_NODE_TYPE_NAME": node_type,
            "RAY_CLOUD_INSTANCE_TYPE_NAME": instance_type,
        }
        settings = self.config | self.config["available_node_types"][node_type]
        commands = {
            "initialization": export(settings["initialization_commands"], head),
            "setup": export(settings["worker_setup_commands"], head),
            "start": export(settings["worker_start_ray_commands"], head | node),
        }
        hashes = util.hash_runtime_conf(
            self.config.get("file_mounts") or {},
            self.config.get("cluster_synced_files") or [],
            [
                self.config["worker_setup_commands"],
                self.config["worker_start_ray_commands"],
            ],
            generate_file_mounts_contents_hash=True,
        )
        updater = self._updater(node_id, node_type, commands, *hashes)
        updater.file_mounts.pop(skip, None)
        self._announce_steps(updater.cmd_runner, commands)
        updater.run()
        if getattr(updater, "exitcode", None) != 0:
            raise RuntimeError("a command failed")
        return {}

    def _auth(self) -> Json:
        return self.config.get("auth") or {}

    def _updater(
        self,
        node_id: str,
        node_type: str,
        commands: dict[str, list[str]],
        runtime_hash: str,
        contents_hash: str,
    ) -> Any:
        config = self.config
        settings = config["available_node_types"].get(node_type, {})
        return NodeUpdater(
            node_id=node_id,
            provider_config=config["provider"],
            provider=self.provider,
            auth_config=self._auth(),
            cluster_name=self.fields["cluster"],
            file_mounts=config.get("file_mounts"),
            initialization_commands=commands.get("initialization", []),
            setup_commands=commands.get("setup", []),
            ray_start_commands=commands.get("start", []),
            runtime_hash=runtime_hash,
            file_mounts_contents_hash=contents_hash,
            is_head_node=False,
            node_resources=settings.get("resources"),
            node_labels=settings.get("labels"),
            cluster_synced_files=config.get("cluster_synced_files"),
            rsync_options={k: config.get(k) for k in ("rsync_exclude", "rsync_filter")},
            process_runner=Commands(self),
            use_internal_ip=True,
            docker_config=(config.get("docker") or {}) | (settings.get("docker") or {}),
        )

    def _announce_steps(self, runner: Any, commands: dict[str, list[str]]) -> None:
        """Has the log name each command by its place in the config, since its text may hold a secret."""
        steps = [
            (command, f"{kind} command {i + 1} of {len(some)}")
            for kind, some in commands.items()
            for i, command in enumerate(some)
        ]
        run = runner.run

        def announce(*args: Any, **options: Any) -> Any:
            command = args[0] if args else options.get("cmd")
            if step := next((s for s in steps if s[0] == command), None):
                steps.remove(step)
                self.print(f"[{step[1]}]\n")
            return run(*args, **options)

        runner.run = announce


def lists_hosts(section: Json) -> bool:
    """Says whether this is the `local` provider that keeps its hosts in a file on the head."""
    return section["type"] == "local" and "coordinator_address" not in section


def send_to_back(state: Any, hosts: list[str]) -> None:
    """Makes hosts take turns. Ray takes the first free one in its file, so a broken host would be taken for ever."""
    with state.lock, state.file_lock:
        entries = sorted(state.get().items(), key=lambda entry: entry[0] in hosts)
        with open(state.save_path + ".new", "w") as draft:
            json.dump(dict(entries), draft)
        os.replace(draft.name, state.save_path)


def export(commands: list[str], variables: dict[str, str]) -> list[str]:
    quoted = {name: shlex.quote(value) for name, value in variables.items()}
    return list(util.with_envs(commands, quoted))


def describe(error: BaseException) -> Json:
    """Returns an error's text, and the code and HTTP status that the clouds' SDKs keep beside it."""
    sent = not isinstance(error, NotSent)
    error = error if sent else error.__cause__ or error
    source: Any = (getattr(error, "src_exc_info", None) or (None, error))[1]
    status = getattr(source, "status_code", None)
    if isinstance(getattr(source, "response", None), dict):
        status = source.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    plain = type(error) in (Exception, RuntimeError)
    return {
        "message": str(error) if plain else f"{type(error).__name__}: {error}",
        "code": str(getattr(error, "category", "")),
        "status": status if isinstance(status, int) else 0,
        "sent": sent,
    }


def main() -> None:
    # Only our own warnings reach tickscale: Ray prints commands, and a provider's children may outlive the pipe.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="replace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    logging.getLogger("ray").handlers.clear()
    logging.getLogger("ray").propagate = True
    logging.getLogger("ray").setLevel(logging.WARNING)
    logging.basicConfig(level=logging.WARNING, force=True)
    for descriptor in (3, 4):
        os.set_inheritable(descriptor, False)

    sending = threading.Lock()
    running: dict[int, Request] = {}
    with open(3) as requests, open(4, "w", buffering=1) as replies:

        def send(reply: Json) -> None:
            if "output" not in reply:
                running.pop(reply["id"], None)
            with sending:
                print(json.dumps(reply), file=replies)

        for line in requests:
            fields = json.loads(line)
            if fields["op"] == "ping":
                send({"id": fields["id"], "result": WATCH.report()})
            elif fields["op"] != "cancel":
                running[fields["id"]] = request = Request(fields, send)
                threading.Thread(target=request.serve, daemon=True).start()
            elif cancelled := running.get(fields["id"]):
                cancelled.cancelled.set()
        os._exit(0)  # a provider's own threads must not keep the adapter alive


if __name__ == "__main__":
    main()
