"""Acts on a cluster with Ray's own EC2 provider: rays_view.py CONFIG launch|list"""

import json
import os
import sys

sys.path.append(os.environ["BOTO3_PATH"])

import yaml
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider


def main(path: str, action: str) -> None:
    with open(path) as file:
        config = yaml.safe_load(file)
    provider = AWSNodeProvider(config["provider"], config["cluster_name"])
    if action == "launch":
        tags = {"ray-node-type": "worker", "ray-user-node-type": "worker"}
        provider.create_node(
            config["available_node_types"]["worker"]["node_config"], tags, 1
        )
        types = provider.fillout_available_node_types_resources(config)[
            "available_node_types"
        ]
        answer = {name: node_type["resources"] for name, node_type in types.items()}
    else:
        workers = provider.non_terminated_nodes({"ray-node-type": "worker"})
        answer = {
            node: provider.node_tags(node)["ray-user-node-type"] for node in workers
        }
    print(json.dumps(answer))


if __name__ == "__main__":
    main(*sys.argv[1:])
