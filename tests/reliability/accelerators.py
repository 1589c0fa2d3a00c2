"""The machine's accelerators, and a way to run a model on one."""

import tenon

# OpenVINO's kernels lack the guarantees that these tests check. tests/plugins/openvino has what its plugin declines.
PLUGINS = [
    plugin["devices"][0]["accelerator"]
    for plugin in tenon.plugins()
    if plugin["devices"] and plugin["name"] not in ("reference", "openvino")
]


def run(content, accelerator, arrays, **options):
    """Returns the first output."""
    compiled = tenon.Model.from_bytes(content).compile(accelerators=[accelerator], threads=1, **options)
    session = compiled.create_session()
    return next(iter(session.run(dict(enumerate(arrays))).values()))
