"""A provider for Ray's autoscaler whose machines never boot.

Ray's own fake provider holds a lock while a raylet starts, which would stall the loop that is being timed.
"""

from typing import Any

from ray.autoscaler._private.fake_multi_node import node_provider


class HeldProvider(node_provider.FakeMultiNodeProvider):
    def _create_node_with_resources_and_labels(
        self, node_config: Any, tags: dict[str, str], *_: Any
    ) -> None:
        with self.lock:
            self._nodes[self._next_hex_node_id()] = {"tags": dict(tags)}

    def _terminate_node(self, node: Any) -> None:
        """Has no process to end."""
