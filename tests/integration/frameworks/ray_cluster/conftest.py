"""Ray probes cloud metadata addresses, so these tests run only where there is nothing but loopback.

.ci/frameworks starts them in such a network namespace.
"""

import os
import socket

import pytest

interfaces = [name for _, name in socket.if_nameindex()]
if interfaces != ["lo"]:
    raise pytest.UsageError(
        f"the Ray tests need a network namespace with only loopback, but found {interfaces}"
    )
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"


@pytest.fixture(scope="session", autouse=True)
def cluster():
    """The address of a local Ray cluster."""
    import ray

    context = ray.init(
        address="local",
        num_cpus=3,
        include_dashboard=False,
        object_store_memory=2**28,
        _node_ip_address="127.0.0.1",
    )
    yield context.address_info["gcs_address"]
    ray.shutdown()
