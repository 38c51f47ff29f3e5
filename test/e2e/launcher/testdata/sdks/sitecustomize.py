"""Lends Ray's Python a cloud's SDK, and points Google's at the test's stub."""

import functools
import importlib
import os
import site

site.addsitedir(os.environ["SDK_PATH"])
if endpoint := os.environ.get("GCP_STUB_URL"):
    discovery = importlib.import_module("googleapiclient.discovery")
    vars(discovery)["build"] = functools.partial(
        discovery.build, client_options={"api_endpoint": endpoint}
    )
