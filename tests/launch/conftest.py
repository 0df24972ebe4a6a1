import os

import pytest
from own_hosts import Cluster
from slurm_daemons import start_slurm


def _cluster(factory, names):
    if os.geteuid() != 0:
        pytest.skip("making hosts and running slurmd needs root")
    cluster = Cluster(factory.mktemp("hosts"), names)
    try:
        start_slurm(cluster)
        yield cluster
    finally:
        cluster.close()


@pytest.fixture(scope="module")
def _one_host(tmp_path_factory):
    yield from _cluster(tmp_path_factory, "a")


@pytest.fixture(scope="module")
def _four_hosts(tmp_path_factory):
    yield from _cluster(tmp_path_factory, "abcd")


@pytest.fixture
def host(_one_host):
    """One host with only loopback, and a Slurm of one node."""
    yield _one_host
    _one_host.sweep()


@pytest.fixture
def hosts(_four_hosts):
    """Four hosts, and a Slurm of four nodes."""
    yield _four_hosts
    _four_hosts.sweep()
