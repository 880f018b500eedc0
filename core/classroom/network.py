"""Where others can find this server, and whether any phone has got through."""

import ipaddress
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

import psutil

from subsetlab.core.errors import InputError

EVERYWHERE = ("0.0.0.0", "::")
TEST_SECONDS = 45
# How the command line tells the server what to share.
CLASS_VARIABLE, STUDY_VARIABLE = "SUBSETLAB_CLASSROOM", "SUBSETLAB_STUDY"
PUBLIC_URL_VARIABLE = "SUBSETLAB_PUBLIC_URL"
# Interfaces for containers, virtual machines and VPNs, which a phone in the room cannot reach.
_VIRTUAL = (
    "docker", "br-", "veth", "virbr", "vmnet", "vmware", "vbox", "virtualbox", "tun", "utun", "tap",
    "wg", "tailscale", "zt", "ppp", "ipsec", "lxc", "lxd", "podman", "cni",
)  # fmt: skip
_FALLBACK = (
    "Campus Wi-Fi often keeps devices apart, and a firewall may be blocking Python. Put this "
    "computer and the phones on one hotspot, or use step 2 of the lesson, by a show of hands."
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


def public_origin(text: str) -> str:
    """The address of a proxy or tunnel, as a browser writes it in its Origin header."""
    try:
        parts = urlsplit(text.strip())
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError as error:
        raise InputError(f"{text} is not a web address: {error}.") from error
    if parts.scheme not in ("http", "https") or not host:
        raise InputError(f"{text} is not a whole address, such as https://study.example.org.")
    if parts.path.strip("/") or parts.query or parts.fragment or parts.username:
        raise InputError(
            f"{text} has more than a host and a port. The app needs a host of its own."
        )
    usual = port in (None, 443 if parts.scheme == "https" else 80)
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{'' if usual else f':{port}'}"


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


class Network:
    """The server's addresses, and the connection test: a request from another device passes it."""

    def __init__(
        self,
        host: str,
        port: int,
        public_url: str = "",
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.host, self.port, self.public_url, self._clock = host, port, public_url, clock
        self._tested_at: float | None = None
        self._reached = False

    def addresses(self) -> list[str]:
        """Where others may go, likeliest first. Read afresh, because a laptop changes network."""
        if self.public_url:
            return [self.public_url]
        hosts = own_addresses() if self.host in EVERYWHERE else [self.host]
        return [url(host, self.port) for host in hosts]

    def address(self) -> str:
        return next(iter(self.addresses()), url(self.host, self.port))

    def start_test(self) -> None:
        self._tested_at, self._reached = self._clock(), False

    def arrived(self, peer: str, own: str) -> None:
        """Note a request for the students' page, from the address ``peer`` to ``own``."""
        if peer and peer != own and not is_loopback(peer):
            self._reached = True

    def obstacle(self) -> str | None:
        """Why no phone can get through, where that is known without trying."""
        if self.public_url:
            return None
        if is_loopback(self.host):
            return (
                "Only this computer can join. For phones, put it on their network and start again "
                "with --classroom and no --host; for people elsewhere, with --public-url."
            )
        is_ipv4 = self.host.replace(".", "").isdecimal()
        if is_ipv4 and self.host not in (*EVERYWHERE, *own_addresses()):
            return f"This computer has left the network of {self.host}. Start the class again."
        if not self.addresses():
            return "This computer is on no network. Join the Wi-Fi or a hotspot."
        return None

    def verdict(self) -> Verdict:
        if obstacle := self.obstacle():
            return Verdict("error", obstacle)
        if self._reached:
            return Verdict("success", "Another device has got through.")
        if self._tested_at is None:
            return Verdict("info", "No other device has got through yet.")
        if (left := TEST_SECONDS - (self._clock() - self._tested_at)) > 0:
            return Verdict("info", f"Scan the code with a student's phone: {left:.0f} s")
        proxied = f"Check that {self.public_url} leads here, and sets X-Forwarded-For."
        advice = proxied if self.public_url else _FALLBACK
        return Verdict("error", f"No phone got through. {advice}")
