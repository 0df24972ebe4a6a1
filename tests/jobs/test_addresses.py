"""Hosts in network namespaces: address families, interfaces, and links that lead nowhere."""

import time

import pytest
from clusters import Cluster
from networks import Network, command, needs_root
from real_jobs import HEALTHY, PROTECTED, QUICK_HEARTBEAT
from test_lost_hosts import finish, guarded, lost_ranks

pytestmark = needs_root

SHAPE = (1, 2, 1)


def check_passes(cluster):
    with cluster:
        outcome = cluster.finish().succeeded()
    assert len(outcome.by_rank("done")) == 4 and outcome.stderr == ""


def paced(network, **options):
    return network.start(PROTECTED, "paced", hosts=SHAPE, flags=QUICK_HEARTBEAT, **options)


def add_dead_end(network, host, address):
    """An interface that is listed before the real one, and leads nowhere."""
    network.configure(
        host,
        "link add dead0 up type veth peer name dead1",
        "link set dead1 up",
        f"address add {address} dev dead0",
    )


@pytest.mark.parametrize("family", [4, 6])
def test_one_family_alone(family):
    with Network(3, families=[family]) as network:
        check_passes(network.start(HEALTHY, "pipelined", hosts=SHAPE, family=family))


def test_half_the_hosts_on_ipv4_and_half_on_ipv6():
    with Network(4) as network:
        cluster = Cluster(HEALTHY, "pipelined", hosts=(1, 1, 1, 1), start=False)
        for host, family in enumerate((4, 6, 4, 6)):
            flags = ("--local-addr", network.address(host, family))
            cluster.add(
                host, *flags, endpoints=network.endpoint(0, family), via=network.inside(host)
            )
        check_passes(cluster)


def test_an_address_that_never_answers_is_passed_over():
    with Network(3) as network:
        for host in range(3):
            network.drop(host, "meta nfproto ipv4")
        check_passes(network.start(HEALTHY, "pipelined", hosts=SHAPE, family=6))


def test_an_address_that_leads_elsewhere_is_passed_over():
    with Network(3, families=[6]) as network:
        for host in range(3):
            add_dead_end(network, host, "172.17.0.1/16")  # As a container bridge is on every host.
        check_passes(network.start(HEALTHY, "pipelined", hosts=SHAPE, family=6))


def test_only_the_chosen_interface_is_listened_on():
    with Network(3) as network:
        for host in range(3):
            add_dead_end(network, host, f"10.78.0.{host + 1}/24")
        flags = ["--interface", "eth0"]
        with network.start(PROTECTED, "paced", hosts=SHAPE, flags=flags) as cluster:
            cluster.advance(1)
            sockets = command(*network.inside(1), "ss", "-Hltn").splitlines()
            assert len(sockets) == 3 and all("%eth0:" in line for line in sockets), sockets
            finish(cluster)


def test_a_wrong_interface_is_refused_with_the_right_ones():
    with (
        Network(1) as network,
        network.start("true", hosts=(1,), flags=["--interface", "ib0"]) as cluster,
    ):
        outcome = cluster.finish()
    assert outcome.status == 2 and "ib0" in outcome.stderr and "eth0" in outcome.stderr


def test_when_no_endpoint_answers_the_error_lists_them_all():
    with Network(3) as network:
        network.isolate(0)
        endpoints = [network.endpoint(0), network.endpoint(0, 6), network.endpoint(1)]
        flags = ["--join-timeout", 1.5, "--heartbeat-timeout", 0.3]
        with Cluster("true", flags=flags, endpoints=",".join(endpoints), start=False) as cluster:
            cluster.add(1, via=network.inside(2))
            outcome = cluster.finish()
    assert outcome.status == 2
    assert all(endpoint in outcome.stderr for endpoint in endpoints), outcome.stderr


def test_two_hosts_that_reach_the_controller_and_not_each_other():
    with Network(4) as network, paced(network, standbys=1) as cluster:
        guarded(cluster, 3)
        cluster.lost.append(cluster.hosts[2])
        network.cut(1, 2)
        network.cut(2, 1)
        outcome = finish(cluster)
        assert cluster.hosts[2].finish().status == 1
    (loss,) = outcome.events("host_lost")
    assert lost_ranks(outcome) == [3] and loss["cause"].startswith("is cut off from host")
    for family in (4, 6):
        assert any(network.address(host, family) in loss["cause"] for host in (1, 2)), loss


def test_hosts_that_are_started_again_found_no_second_job():
    options = {"hosts": (2, 2), "standbys": 2, "flags": QUICK_HEARTBEAT}
    with Network(4) as network, network.start(PROTECTED, "paced", **options) as cluster:
        for node in range(2):
            guarded(cluster, 1 + 2 * node)
            cluster.kill(cluster.hosts[node])
            cluster.advance(2 + 2 * node)
        for node in range(2):
            cluster.add(node, via=network.inside(node))
        cluster.assembled()
        outcome = finish(cluster)
    assert outcome.stderr.count("this one stands by") == 2


def test_a_cut_that_heals_within_the_lowest_hosts_timeout_costs_nothing():
    options = {"hosts": SHAPE, "endpoints": Network.endpoint(0), "start": False}
    with Network(3) as network, Cluster(PROTECTED, "paced", **options) as cluster:
        for host, timeout in enumerate((30, 0.6, 0.6)):
            cluster.add(host, "--heartbeat-timeout", timeout, via=network.inside(host))
        guarded(cluster, 3)
        network.isolate(1)
        cluster.release(4)
        time.sleep(3)  # The cut's length: past the patience that the others' own flags would give.
        network.heal(1)
        assert lost_ranks(finish(cluster)) == []
