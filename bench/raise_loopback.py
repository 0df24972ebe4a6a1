"""Brings loopback up in a new network namespace, then becomes the command that it is given.

    raise_loopback.py CONGESTION COMMAND...

CONGESTION is TCP's congestion control for that namespace, or empty for the machine's.
"""

import fcntl
import os
import socket
import struct
import sys

SIOCGIFFLAGS = 0x8913
SIOCSIFFLAGS = 0x8914
IFF_UP = 1
REQUEST = struct.Struct("16sH22x")

if __name__ == "__main__":
    congestion, *command = sys.argv[1:]
    with socket.socket() as handle:
        _, flags = REQUEST.unpack(fcntl.ioctl(handle, SIOCGIFFLAGS, REQUEST.pack(b"lo", 0)))
        if flags & IFF_UP:
            sys.exit("loopback is up, so this network is not new and its settings are not ours")
        fcntl.ioctl(handle, SIOCSIFFLAGS, REQUEST.pack(b"lo", IFF_UP))
    if congestion:
        with open("/proc/sys/net/ipv4/tcp_congestion_control", "w") as setting:
            setting.write(congestion)
    os.execvp(command[0], command)
