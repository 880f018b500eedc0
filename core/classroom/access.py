"""Who may use the app.

Where another machine can reach it, only the secret or a sign-in link lets a browser in: no address
or header does, since a proxy's visitors all arrive from this machine.
"""

import hmac
import ipaddress
import math
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from subsetlab.core.classroom import codes
from subsetlab.core.classroom.class_folder import ClassFolder
from subsetlab.core.classroom.network import Network
from subsetlab.core.errors import AccessError

if TYPE_CHECKING:  # without a class, the app starts without its libraries
    from subsetlab.core.classroom.room import Room

REFUSAL = "This page is for the lecturer."
_WRONG_SECRET = "That is not the secret. The server's terminal shows it."
STAY_SECONDS = 12 * 3600
WRONG_SECRETS, SECONDS_PER_SECRET = 5, 30


@dataclass(frozen=True)
class SharedServer:
    """A server that other people can reach, with its class if it has one."""

    network: Network
    authenticator: "Authenticator"
    room: "Room | None" = None


shared: SharedServer | None = None  # None while the middleware lets in this machine's user alone


def require_trust(device: str | None) -> None:
    if shared and not shared.authenticator.admits(device):
        raise AccessError(REFUSAL)


class Authenticator:
    """Signs browsers in, by the secret or by a ticket that works once. Neither is stored.

    ``announce`` is called when they change.
    Sign-ins outlast a restart only if there is a class's folder to keep them in.
    """

    def __init__(
        self, folder: ClassFolder | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        self.secret = codes.new_code(codes.SECRET_LENGTH)
        self.ticket = _new_ticket()
        self.announce: Callable[[], None] = lambda: None
        self._folder, self._clock = folder, clock
        self._until = folder.lecturers() if folder else {}
        self._throttle = Throttle(WRONG_SECRETS, SECONDS_PER_SECRET, clock)
        self._lock = threading.RLock()

    def admits(self, device: str | None) -> bool:
        return bool(device and self._until.get(codes.digest(device), 0) > self._clock())

    def signed_in(self) -> int:
        return sum(until > self._clock() for until in self._until.values())

    def sign_in(self, device: str, typed: str, address: str) -> None:
        self._throttle.check(address, typed, self.secret, _WRONG_SECRET)
        self._admit(device)

    def redeem(self, device: str, ticket: str) -> bool:
        """Whether the ticket signed this browser in. It cannot be guessed, so has no throttle."""
        with self._lock:
            if not hmac.compare_digest(codes.digest(ticket), codes.digest(self.ticket)):
                return False
            self._admit(device)
            self.ticket = _new_ticket()
        self.announce()
        return True

    def sign_out(self, device: str) -> None:
        with self._lock:
            leaving = codes.digest(device)
            self._keep({key: until for key, until in self._until.items() if key != leaving})

    def replace_secret(self, device: str) -> None:
        """Make a new secret and ticket, and sign out every browser but this one."""
        with self._lock:
            self.secret, self.ticket = codes.new_code(codes.SECRET_LENGTH), _new_ticket()
            staying = codes.digest(device)
            self.announce()
            self._keep({key: until for key, until in self._until.items() if key == staying})

    def _admit(self, device: str) -> None:
        with self._lock:
            self._keep({**self._until, codes.digest(device): self._clock() + STAY_SECONDS})

    def _keep(self, until: dict[str, float]) -> None:
        self._until = {key: end for key, end in until.items() if end > self._clock()}
        if self._folder:
            self._folder.save_lecturers(self._until)


def _new_ticket() -> str:
    return secrets.token_hex(16)


class Throttle:
    """Each address has ``tries`` wrong guesses, and gets one back every ``seconds``.

    A refused guess costs nothing, so nobody can make the wait longer than ``seconds``.
    """

    def __init__(
        self, tries: int, seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._tries, self._seconds, self._clock = tries, seconds, clock
        self._cleared_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def check(self, address: str, typed: str, code: str, refusal: str) -> None:
        """Raise ``refusal`` unless the code was typed. Past the limit, no guess is even tried."""
        source = source_of(address)
        with self._lock:
            now = self._clock()
            self._cleared_at = {key: at for key, at in self._cleared_at.items() if at > now}
            owed = self._cleared_at.get(source, now) - now
            if (wait := owed - (self._tries - 1) * self._seconds) > 1e-6:
                raise AccessError(f"Too many wrong tries. Wait {math.ceil(wait)} s and try again.")
            if not codes.matches(typed, code):
                self._cleared_at[source] = now + owed + self._seconds
                raise AccessError(refusal)


def source_of(address: str) -> str:
    """The address as one device's: its /64 for IPv6, since a device can use all of that."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return address
    if isinstance(parsed, ipaddress.IPv6Address):
        return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
    return address
