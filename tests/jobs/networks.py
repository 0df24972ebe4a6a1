"""Hosts in network namespaces of their own, on one bridge, and the faults between them."""

import os
import subprocess

import pytest
from clusters import Cluster

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="making network namespaces takes root")


def command(*words, script=None):
    return subprocess.run(words, input=script, check=True, capture_output=True, text=True).stdout


class Network:
    """Nothing leads out of it."""

    def __init__(self, hosts, families=(4, 6)):
        self._switch, *self.names = (f"standfast-{os.getpid()}-{i}" for i in ["b", *range(hosts)])
        self._families = families

    def __enter__(self):
        try:
            self._build()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in (self._switch, *self.names):
            subprocess.run(["ip", "netns", "delete", name], check=False, capture_output=True)

    def _build(self):
        command("ip", "netns", "add", self._switch)
        self._configure(self._switch, "link add bridge0 up type bridge")
        for host, name in enumerate(self.names):
            command("ip", "netns", "add", name)
            pair = f"link add port{host} up master bridge0 type veth peer name eth0 netns {name}"
            self._configure(self._switch, pair)
            self.configure(host, "link set lo up", "link set eth0 addrgenmode none up")
            if 4 in self._families:
                self.configure(host, f"address add {self.address(host)}/24 dev eth0")
            if 6 in self._families:
                self.configure(host, f"address add {self.address(host, 6)}/64 dev eth0 nodad")

    @staticmethod
    def _configure(name, *lines):
        command("ip", "-netns", name, "-batch", "-", script="\n".join(lines))

    def configure(self, host, *lines):
        self._configure(self.names[host], *lines)

    @staticmethod
    def address(host, family=4):
        return f"10.77.0.{host + 1}" if family == 4 else f"fd77::{host + 1}"

    @classmethod
    def endpoint(cls, host, family=4):
        address = cls.address(host, family)
        return f"{address}:29400" if family == 4 else f"[{address}]:29400"

    def inside(self, host):
        return ("ip", "netns", "exec", self.names[host])

    def drop(self, host, match):
        """The host silently loses the incoming packets that `match`, a rule of nftables."""
        rules = "add table inet cuts\n"
        rules += "add chain inet cuts input { type filter hook input priority 0; }\n"
        rules += f"add rule inet cuts input {match} drop\n"
        command(*self.inside(host), "nft", "-f", "-", script=rules)

    def cut(self, source, target):
        """In this direction only."""
        self.drop(target, f"ip saddr {self.address(source)}")
        self.drop(target, f"ip6 saddr {self.address(source, 6)}")

    def isolate(self, host):
        self._configure(self._switch, f"link set port{host} nomaster")

    def heal(self, host):
        self._configure(self._switch, f"link set port{host} master bridge0")

    def reset_links(self, host):
        """Returns how many connections it has reset."""
        return command(*self.inside(host), "ss", "-KHtn", "state", "established").count("\n")

    def start(self, *program, hosts, standbys=0, family=4, **options):
        """A cluster whose hosts, standbys last, are this network's."""
        cluster = Cluster(
            *program, hosts=hosts, endpoints=self.endpoint(0, family), start=False, **options
        )
        for host in range(len(hosts) + standbys):
            cluster.add(host if host < len(hosts) else None, via=self.inside(host))
        return cluster
