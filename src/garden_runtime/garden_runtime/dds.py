"""Restricts DDS to the loopback interface, and isolates simulated runs from real ones."""

import ipaddress
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from filelock import AcquireReturnProxy, FileLock, Timeout

from garden_core.errors import InputError, RunError

# Above the domain ids that users commonly set, and below those in Linux's ephemeral port range.
PRIVATE_DOMAINS = range(50, 101)
NETWORK_OPT_IN = "POLYGARDEN_ROS_NETWORK"
LOOPBACK_PROFILE = Path(__file__).with_name("loopback.xml")


def build_dds_environment(domain: int | None = None, network: bool = False) -> dict[str, str]:
    """Environment variables for a node's process. They override those of a sourced ROS set-up."""
    environment = {} if domain is None else {"ROS_DOMAIN_ID": str(domain)}
    if network or is_network_allowed():
        return environment | {NETWORK_OPT_IN: "1"}
    return environment | {
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "FASTDDS_DEFAULT_PROFILES_FILE": str(LOOPBACK_PROFILE),
        "FASTRTPS_DEFAULT_PROFILES_FILE": "",
        # Otherwise a default profile in the working directory overrides LOOPBACK_PROFILE.
        "SKIP_DEFAULT_XML_FILE": "1",
        # Any other range makes ROS add transports of its own to the profile's.
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        "ROS_LOCALHOST_ONLY": "",
        "ROS2_EASY_MODE": "",
        "FASTDDS_ENVIRONMENT_FILE": "",
    }


def is_network_allowed() -> bool:
    """Whether the user has opted out of the restriction to loopback."""
    return os.environ.get(NETWORK_OPT_IN) == "1"


def check_sockets_on_loopback() -> None:
    """Raise `InputError` if this process listens on any address but loopback."""
    exposed_addresses = sorted(
        f"{connection.laddr.ip}:{connection.laddr.port}"
        for connection in psutil.Process().net_connections("inet")
        if not connection.raddr and not ipaddress.ip_address(connection.laddr.ip).is_loopback
    )
    if exposed_addresses:
        raise InputError(
            f"this process listens on {', '.join(exposed_addresses)}, which other machines can "
            f"reach: the middleware did not apply {LOOPBACK_PROFILE}, which needs Fast DDS 3. "
            f"To allow network access, add --ros-network or set {NETWORK_OPT_IN}=1"
        )


def check_namespace(namespace: str) -> None:
    if not re.fullmatch(r"([A-Za-z_]\w*(/[A-Za-z_]\w*)*)?", namespace.strip("/"), re.ASCII):
        raise InputError(f"namespace '{namespace}': use letters, digits and _, such as bed_2")


@contextmanager
def reserve_private_domain() -> Iterator[int]:
    """Reserve a ROS domain that no other run on this machine, nor the user's shell, is using."""
    for domain in PRIVATE_DOMAINS:
        if domain != _get_shell_domain() and (lock := _try_lock(f"domain-{domain}")):
            with lock:
                yield domain
            return
    raise RunError(f"all {len(PRIVATE_DOMAINS)} private ROS domains are in use")


@contextmanager
def reserve_namespace(namespace: str) -> Iterator[int]:
    """Reserve a namespace in the user's own domain, where their drivers and tools are."""
    domain = _get_shell_domain()
    lock = _try_lock(f"domain-{domain}-{namespace.strip('/').replace('/', '.')}")
    if lock is None:
        # Two gantries in one namespace would both serve each emergency stop request.
        raise InputError(
            f"another real bed is running in ROS domain {domain} under the same name; "
            "give this one a namespace"
        )
    with lock:
        yield domain


def _get_shell_domain() -> int:
    return int(os.environ.get("ROS_DOMAIN_ID") or 0)


def _try_lock(name: str) -> AcquireReturnProxy | None:
    lock = FileLock(Path(tempfile.gettempdir()) / f"polygarden-{name}.lock", thread_local=False)
    try:
        return lock.acquire(timeout=0)
    except Timeout, PermissionError:
        return None
