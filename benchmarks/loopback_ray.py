"""A Ray cluster that talks to nothing but this machine, for the benchmarks and the tests."""

import os
import site
from pathlib import Path
from typing import Any

_STORE_BYTES = 2**30


def sealed_environment(home: Path) -> dict[str, str]:
    """The variables that a process needs before it imports Ray.

    Even with usage reports off, a new cluster asks the cloud providers' metadata addresses where it runs, unless
    the home folder holds a launcher's configuration.
    """
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_DATA_USAGE_DISABLED": "1",
        "RAY_DATA_USAGE_CLUSTER_METRICS_DISABLED": "1",
        # Despite its name, this makes Ray on any system use the loopback address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_ADDRESS": "local",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def start(cores: int, **options: Any) -> Any:
    """Starts a cluster of one node in this process, and returns Ray's description of it."""
    import ray
    from ray._private.ray_constants import ENABLE_RAY_CLUSTER

    if ENABLE_RAY_CLUSTER or not (Path.home() / "ray_bootstrap_config.yaml").exists():
        raise RuntimeError("set the variables of sealed_environment() before Ray is imported")
    # Workers must find the same modules as this process.
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[1])])
    )
    return ray.init(
        num_cpus=cores,
        num_gpus=0,
        include_dashboard=False,
        object_store_memory=_STORE_BYTES,
        log_to_driver=False,
        _node_ip_address="127.0.0.1",
        **options,
    )
