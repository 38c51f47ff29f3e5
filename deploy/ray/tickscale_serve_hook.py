"""Lets Ray Serve see drains, so that it starts a replica's replacement before it stops the replica.

Put this file on the head's PYTHONPATH, and start the head with
RAY_SERVE_CONTROLLER_CALLBACK_IMPORT_PATH=tickscale_serve_hook.install

It replaces one method of a private class of Serve's, which is otherwise a stub. It is tested with Ray 2.54.
"""

import ray
from ray._private.state import state
from ray.experimental.internal_kv import _internal_kv_put
from ray.serve._private.cluster_node_info_cache import DefaultClusterNodeInfoCache

# Given the real deadline, Serve would stop replicas before it, even while tickscale is paused.
NEVER = 2**62


def draining_nodes(_cache: object) -> dict[str, int]:
    return dict.fromkeys(state.get_draining_nodes(), NEVER)


def install() -> None:
    """Runs in Serve's controller as it starts."""
    DefaultClusterNodeInfoCache.get_draining_nodes = draining_nodes
    # tickscale leaves the replicas to Serve for as long as this actor lives.
    controller = ray.get_runtime_context().get_actor_id()
    _internal_kv_put("serve_hook", controller, namespace="tickscale")
