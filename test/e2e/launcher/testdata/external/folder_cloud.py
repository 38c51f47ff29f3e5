"""A user's own provider. A machine is a file in a folder, and the test's sshd answers at its address.

While the folder has a file called hold, a create makes its machines and does not return.
"""

import json
import threading
import time
from pathlib import Path
from typing import Any

from ray.autoscaler.node_provider import NodeProvider


class FolderCloud(NodeProvider):  # type: ignore[misc]
    def __init__(self, provider_config: dict[str, Any], cluster_name: str) -> None:
        super().__init__(provider_config, cluster_name)
        self.folder = Path(provider_config["folder"])
        self.lock = threading.Lock()

    def _read(self, node_id: str) -> Any:
        return json.loads((self.folder / f"{node_id}.json").read_text())

    def _write(self, node_id: str, machine: Any) -> None:
        (self.folder / "draft").write_text(json.dumps(machine))
        (self.folder / "draft").rename(self.folder / f"{node_id}.json")

    def non_terminated_nodes(self, tag_filters: dict[str, str]) -> list[str]:
        ids = sorted(path.stem for path in self.folder.glob("*.json"))
        live = [node_id for node_id in ids if self.is_running(node_id)]
        return [n for n in live if tag_filters.items() <= self.node_tags(n).items()]

    def is_running(self, node_id: str) -> bool:
        return not self.is_terminated(node_id)

    def is_terminated(self, node_id: str) -> bool:
        return bool(self._read(node_id).get("ended"))

    def node_tags(self, node_id: str) -> dict[str, str]:
        return dict(self._read(node_id)["tags"])

    def internal_ip(self, node_id: str) -> str:
        return str(self._read(node_id)["address"])

    def external_ip(self, node_id: str) -> str:
        return self.internal_ip(node_id)

    def create_node(self, node_config: Any, tags: dict[str, str], count: int) -> None:
        with self.lock:
            for _ in range(count):
                number = len(list(self.folder.glob("*.json")))
                self._write(
                    f"m{number}", {"address": f"10.77.0.{number}", "tags": tags}
                )
        while (self.folder / "hold").exists():
            time.sleep(0.1)

    def set_node_tags(self, node_id: str, tags: dict[str, str]) -> None:
        with self.lock:
            machine = self._read(node_id)
            self._write(node_id, machine | {"tags": machine["tags"] | tags})

    def terminate_node(self, node_id: str) -> None:
        with self.lock:
            self._write(node_id, self._read(node_id) | {"ended": True})
