"""Which browsers are the lecturer's. Only the secret or a sign-in link ever makes one so."""

import hmac
import secrets
import threading
import time
from collections.abc import Callable

from subsetlab.core.errors import AccessError
from subsetlab.core.storage.class_folder import ClassFolder
from subsetlab.core.workflows.classroom import codes
from subsetlab.core.workflows.classroom.throttle import Throttle

STAY_SECONDS = 12 * 3600
WRONG_SECRETS, SECONDS_PER_SECRET = 5, 30


class Authenticator:
    """The secret and the ticket live in memory alone; ``announce`` is told when they change."""

    def __init__(self, folder: ClassFolder, clock: Callable[[], float] = time.time) -> None:
        self.secret = codes.new_code(codes.SECRET_LENGTH)
        self.ticket = _new_ticket()
        self.announce: Callable[[], None] = lambda: None
        self._folder, self._clock = folder, clock
        self._until = folder.lecturers()
        self._throttle = Throttle(WRONG_SECRETS, SECONDS_PER_SECRET, clock)
        self._lock = threading.RLock()

    def admits(self, device: str | None) -> bool:
        return bool(device and self._until.get(codes.digest(device), 0) > self._clock())

    def signed_in(self) -> int:
        return sum(until > self._clock() for until in self._until.values())

    def sign_in(self, device: str, typed: str, address: str) -> None:
        if not self._throttle.guess(address, codes.matches(typed, self.secret)):
            raise AccessError("That is not the secret. The terminal that runs the class shows it.")
        self._admit(device)

    def redeem(self, device: str, ticket: str) -> bool:
        """A ticket works once. It is too long to guess, so nobody's wrong tries can block it."""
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
        """For a secret that was seen: every browser but this one is signed out."""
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
        self._folder.save_lecturers(self._until)


def _new_ticket() -> str:
    return secrets.token_hex(16)
