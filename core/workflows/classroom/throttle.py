"""A limit on wrong guesses, kept by network address so that a new session does not reset it."""

import ipaddress
import math
import threading
import time
from collections.abc import Callable

from subsetlab.core.errors import AccessError


class Throttle:
    """Each address has ``tries`` wrong guesses, and gets one back every ``seconds``.

    A refused guess costs nothing, so nobody can make the wait longer than ``seconds``.
    """

    def __init__(
        self, tries: int, seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._tries, self._seconds, self._clock = tries, seconds, clock
        self._forgiven_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def guess(self, address: str, right: bool) -> bool:
        """Count a guess and return ``right``. Past the limit, right and wrong look the same."""
        source = _source(address)
        with self._lock:
            now = self._clock()
            self._forgiven_at = {key: at for key, at in self._forgiven_at.items() if at > now}
            owed = self._forgiven_at.get(source, now) - now
            if (wait := owed - (self._tries - 1) * self._seconds) > 1e-6:
                raise AccessError(f"Too many wrong tries. Wait {math.ceil(wait)} s and try again.")
            if not right:
                self._forgiven_at[source] = now + owed + self._seconds
        return right


def _source(address: str) -> str:
    """An IPv6 device can take any address in its /64, so those count as one."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return address
    if isinstance(parsed, ipaddress.IPv6Address):
        return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
    return address
