"""A Serve application whose one replica needs a worker."""

from typing import Any

from ray import serve


class Greeter:
    def __call__(self) -> str:
        return "hello"


deployment: Any = serve.deployment(ray_actor_options={"num_cpus": 1})
app = deployment(Greeter).bind()
