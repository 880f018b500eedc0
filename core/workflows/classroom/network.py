"""Where phones can find this machine, and whether any has got through."""

import ipaddress
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import psutil

EVERYWHERE = ("0.0.0.0", "::")
TEST_SECONDS = 45
# Interfaces for containers, virtual machines and VPNs, which a phone in the room cannot reach.
_VIRTUAL = (
    "docker", "br-", "veth", "virbr", "vmnet", "vmware", "vbox", "virtualbox", "tun", "utun", "tap",
    "wg", "tailscale", "zt", "ppp", "ipsec", "lxc", "lxd", "podman", "cni",
)  # fmt: skip
_FALLBACK = (
    "Campus Wi-Fi often keeps devices apart, and a firewall may be blocking Python. Put this "
    "computer and the phones on one hotspot, or use Present with a show of hands."
)


@dataclass(frozen=True)
class Verdict:
    tone: Literal["info", "success", "warning", "error"]
    text: str


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def url(host: str, port: int) -> str:
    name = "localhost" if host in EVERYWHERE else f"[{host}]" if ":" in host else host
    return f"http://{name}:{port}"


def own_addresses() -> list[str]:
    """This machine's IPv4 addresses, likeliest first. The system is asked; nothing is sent."""
    states = psutil.net_if_stats()
    found = [
        (name.lower().startswith(_VIRTUAL), ipaddress.IPv4Address(entry.address))
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == socket.AF_INET and (name not in states or states[name].isup)
    ]
    found.sort(key=lambda pair: (pair[0], pair[1].is_link_local, not pair[1].is_private))
    return list(dict.fromkeys(str(address) for _, address in found if not address.is_loopback))


class Reach:
    """Only a request from another device shows that phones get through, so those are watched."""

    def __init__(self, host: str, port: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.host, self.port, self._clock = host, port, clock
        self._tested_at: float | None = None
        self._page_at: float | None = None
        self._connected = False

    def addresses(self) -> list[str]:
        """Read afresh, because a laptop changes network."""
        return own_addresses() if self.host in EVERYWHERE else [self.host]

    def join_link(self, code: str, address: str | None = None) -> str:
        return f"{self.base(address)}/join?code={code}"

    def base(self, address: str | None = None) -> str:
        return url(address or next(iter(self.addresses()), self.host), self.port)

    def start_test(self) -> None:
        self._tested_at, self._page_at, self._connected = self._clock(), None, False

    def arrived(self, peer: str, own: str, live: bool) -> None:
        """A page was asked for, or with ``live`` its connection opened, at the address ``own``."""
        if not peer or peer == own or is_loopback(peer):
            return
        if live:
            self._connected = True
        elif self._page_at is None:
            self._page_at = self._clock()

    def verdict(self) -> Verdict:
        if is_loopback(self.host):
            return Verdict(
                "error",
                f"Phones cannot get through: --host {self.host} keeps the class on this computer. "
                "Start it again without --host.",
            )
        if not self.addresses():
            return Verdict("error", "This computer is on no network. Join the Wi-Fi or a hotspot.")
        if self._connected:
            return Verdict("success", "Another device has got through, and its connection works.")
        if self._page_at is not None:
            if self._clock() - self._page_at < TEST_SECONDS:
                return Verdict("info", "Another device is loading the page.")
            return Verdict(
                "error",
                "Another device loaded the page, but its live connection (a WebSocket) was "
                "blocked. Try a hotspot, or use Present with a show of hands.",
            )
        if self._tested_at is None:
            return Verdict("info", "No other device has got through yet.")
        if (left := TEST_SECONDS - (self._clock() - self._tested_at)) > 0:
            return Verdict(
                "info", f"Scan the code with a phone on the students' Wi-Fi: {left:.0f} s"
            )
        return Verdict("error", f"No phone got through. {_FALLBACK}")
