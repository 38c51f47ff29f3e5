"""A user's own provider that can only be told how many machines to have. They are kept in one file."""

import json
from pathlib import Path
from typing import Any

from ray.autoscaler.batching_node_provider import BatchingNodeProvider, NodeData


class BatchCloud(BatchingNodeProvider):  # type: ignore[misc]
    def _load(self) -> Any:
        return json.loads(Path(self.provider_config["file"]).read_text())

    def get_node_data(self) -> dict[str, Any]:
        return {
            node_id: NodeData(kind="worker", type=name, ip=None, status="up-to-date")
            for node_id, name in self._load()["workers"].items()
        }

    def submit_scale_request(self, scale_request: Any) -> None:
        cloud = self._load()
        for node_id in scale_request.workers_to_delete:
            del cloud["workers"][node_id]
        for name, count in scale_request.desired_num_workers.items():
            for _ in range(count - list(cloud["workers"].values()).count(name)):
                cloud["made"] += 1
                cloud["workers"][f"b{cloud['made']}"] = name
        Path(self.provider_config["file"]).write_text(json.dumps(cloud))
