"""A class and a study on a real server, with simulated phones that send what the page sends.

class   30 students and the live board: the wait for the next grid, alone and together
memory  an hour of that class's submits, as fast as they are taken
study   300 participants through nginx, with a kill and a restart
bytes   what a real page downloads before its first grid
"""

import argparse
import http.client
import json
import random
import ssl
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from common import ROOT, print_table

from subsetlab.core.classroom.images import open_images
from subsetlab.core.classroom.room import Room

sys.path.append(str(ROOT / "tests"))

from support.browser import PHONE, chromium, open_page
from support.classroom import (
    NGINX,
    ClassServer,
    free_port,
    https_proxy,
    join,
    read_rows,
    show_view,
    study_source,
)

EVERY_SECONDS, ALONE_EVERY_SECONDS, RESEND_SECONDS = 5, 0.5, 2.5
TASTES = ("sunglasses", "_up_", "happy", "_straight_", "_left_", "angry")
SLIPS = 0.1


class Phone:
    """It picks by one attribute, slips now and then, and keeps what was acknowledged."""

    def __init__(self, link, number, names, tls=None):
        self.address, self.names, self.tls = urlsplit(link), names, tls
        self.id, self.query = f"p{number}", self.address.query + (f"p{number}" if tls else "")
        self.taste, self.rng = TASTES[number % len(TASTES)], random.Random(number)
        self.connection, self.cookie = None, ""
        self.acknowledged, self.waits = {}, []
        self.request("/join")
        self.screen = self.post("join", {"code": self.query.split("&")[0].removeprefix("code=")})
        self.name = self.id if tls else self.screen["heading"]["pseudonym"]

    def request(self, path, message=None):
        """The body of a reply of 200. Like a browser, it tries a stale connection again at once."""
        for fresh in (False, True):
            if fresh or self.connection is None:
                host = self.address.netloc
                secure = self.tls and http.client.HTTPSConnection(host, context=self.tls)
                self.connection = secure or http.client.HTTPConnection(host)
            headers = {"Content-Type": "application/json", "Cookie": self.cookie}
            body = None if message is None else json.dumps(message).encode()
            try:
                self.connection.request(
                    "POST" if body else "GET", f"{path}?{self.query}", body, headers
                )
                response = self.connection.getresponse()
                content = response.read()
            except (OSError, http.client.HTTPException):
                self.connection.close()
                continue
            self.cookie = response.getheader("Set-Cookie", self.cookie).partition(";")[0]
            if 400 <= response.status < 500:
                raise RuntimeError(content[-300:])
            return content if response.status == 200 else None
        return None

    def post(self, route, message):
        while (reply := self.request(f"/_class/{route}", message)) is None:
            time.sleep(RESEND_SECONDS)
        return json.loads(reply)

    def answer_at(self, times):
        """A wait runs from when the submit was due, so a busy machine hides no delay."""
        polled = time.time() - self.rng.uniform(0, self.screen["pollMs"] / 1000)
        for due in times:
            screen = self.screen
            shown = [self.names[tile["id"]] for tile in screen["tiles"]]
            liked = [(self.taste in name) != (self.rng.random() < SLIPS) for name in shown]
            picked = np.flatnonzero(liked).tolist()
            while due and (next_poll := polled + screen["pollMs"] / 1000) < due - 0.2:
                time.sleep(max(0, next_poll - time.time()))
                polled = time.time()
                self.request("/_class/pulse")
            due = max(due, time.time())
            time.sleep(max(0, due - time.time()))
            clicks = [[500 * (1 + turn), at, True] for turn, at in enumerate(picked)]
            answer = {
                "kind": "submit",
                "token": screen["token"],
                "picked": picked,
                "clicks": clicks,
            }
            self.screen = self.post("answer", answer)
            self.waits.append((due, 1000 * (time.time() - due)))
            self.acknowledged[screen["heading"]["number"]] = list(zip(shown, liked, strict=True))


@contextmanager
def serving(*arguments):
    """A server, and the names of its images."""
    with tempfile.TemporaryDirectory() as home:
        with closing(open_images(None, Path(home) / "classroom")) as images:
            names = [item.name for item in images.items]
        with ClassServer(home, *arguments) as server:
            yield server, names
            if "Traceback" in server.log:
                sys.exit(f"The server logged an error:\n{server.log[-4000:]}")


def steadily(phones, grids, every, meanwhile=lambda: None):
    """Each starts at a random moment and wavers a little, so submits do collide."""
    start = time.time() + 1

    def run(phone):
        phone.waits, phase = [], phone.rng.random()
        turns = (phase + grid + phone.rng.uniform(-0.1, 0.1) for grid in range(grids))
        phone.answer_at([start + every * turn if every else 0 for turn in turns])

    with ThreadPoolExecutor(len(phones)) as threads:
        running = threads.map(run, phones)
        meanwhile()
        list(running)
    return np.array([wait for phone in phones for _, wait in phone.waits])


def audit(server, phones):
    """What was acknowledged, against the export. The server is stopped first."""
    server.kill()
    stored = defaultdict(list)
    with closing(Room(server.home / "classroom")) as room:
        for row in read_rows(room.export(1)):
            stored[row["participant"], int(row["trial"])].append(
                (row["item"], row["selected"] == "1")
            )
    given = {(each.name, n): tiles for each in phones for n, tiles in each.acknowledged.items()}
    wrong = sum(given.get(key) != tiles for key, tiles in stored.items())
    lost = len(given.keys() - stored.keys())
    print(f"Of {len(given):,} acknowledged answers, {lost} lost and {wrong} doubled or altered.\n")


def print_waits(waits):
    alone = np.percentile(next(iter(waits.values())), 95)
    rows = (
        (name, len(ms), f"{np.median(ms):.1f}", f"{p95:.1f}", f"{p95 / alone:.2f}×")
        for name, ms in waits.items()
        for p95 in [np.percentile(ms, 95)]
    )
    print_table(("who", "answers", "median, ms", "p95, ms", "p95 against one"), rows)


def a_class(options):
    grids = options.seconds // EVERY_SECONDS
    with serving() as (server, names), chromium() as browser:
        show_view(server.lecturer(browser, reduced_motion="reduce"), "Live")
        phones = [Phone(server.printed("Join link"), number, names) for number in range(33)]
        alone = np.concatenate([steadily([one], grids, ALONE_EVERY_SECONDS) for one in phones[:3]])
        together = steadily(phones[3:], grids, EVERY_SECONDS)
        at_once = steadily(phones[3:], 1, 0)
        print_waits({"one student": alone, "30, each every 5 s": together, "30 at once": at_once})
        megabytes = psutil.Process(server.process.pid).memory_info().rss / 2**20
        audit(server, phones)
        behind = grids_behind(server, {phone.name for phone in phones[3:]})
        print_table(
            ("grids that a student's model lacks, median", "p95", "server, MB"),
            [(*(f"{x:.0f}" for x in (*np.percentile(behind, [50, 95]), megabytes)),)],
        )


def grids_behind(server, names):
    """A grid that the class's model predicted lacks all of the student's own."""
    with closing(Room(server.home / "classroom")) as room:
        grids = [g for each in room.students if each.pseudonym in names for g in each.recent()]
    counts = [(grid.number - 1, grid.deal.setup.trained_on) for grid in grids]
    return [before - used if used <= before else before for before, used in counts]


def memory(options):
    stages = 6
    with serving() as (server, names):
        phones = [Phone(server.printed("Join link"), number, names) for number in range(30)]
        process, grids = psutil.Process(server.process.pid), options.minutes * 12 // stages
        megabytes = [process.memory_info().rss / 2**20]
        for _ in range(stages):
            steadily(phones, grids, 0)
            megabytes.append(process.memory_info().rss / 2**20)
        minutes = (f"{stage * grids / 12:.3g}" for stage in range(stages + 1))
        print_table(("class minute", *minutes), [("server, MB", *map(round, megabytes))])
        audit(server, phones)


def a_study(options):
    if not NGINX:
        sys.exit("Skipped: nginx is absent.")
    port, grids = free_port(), options.seconds // EVERY_SECONDS
    with tempfile.TemporaryDirectory() as name:
        folder, public = Path(name), f"https://127.0.0.1:{port}"
        (folder / "s.toml").write_text(study_source(trials=500, id_parameter="id", places=400))
        with (
            serving("--study", folder / "s.toml", "--public-url", public) as (server, names),
            https_proxy(folder, port, server),
        ):
            tls = ssl.create_default_context(cafile=folder / "fullchain.pem")
            phones = [Phone(server.printed("Join link"), at, names, tls) for at in range(301)]

            def crash():
                time.sleep(EVERY_SECONDS)
                server.kill()
                began = time.monotonic()
                server.start()
                print(f"The restart took {time.monotonic() - began:.1f} s.")

            waits = {
                "one participant": steadily(phones[:1], 80, ALONE_EVERY_SECONDS),
                "300, each every 5 s": steadily(phones[1:], grids, EVERY_SECONDS),
                "300, across a kill": steadily(phones[1:], 5, EVERY_SECONDS, crash),
                "300, after the restart": steadily(phones[1:], 4, EVERY_SECONDS),
            }
            print_waits(waits)
            audit(server, phones)


def first_grid_bytes(options):
    """``--against`` names the folder that holds another checkout, called subsetlab."""
    rows = []
    for name, env in [("this", {})] + [("other", {"PYTHONPATH": path}) for path in options.against]:
        with tempfile.TemporaryDirectory() as home, ClassServer(home, env=env) as server:
            rows.append((name, f"{_received_bytes(server.printed('Join link')):,}"))
    print_table(("checkout", "bytes before the first grid"), rows)


def _received_bytes(link):
    sizes = []
    with chromium() as browser:
        page = open_page(browser, "about:blank", PHONE)
        session = page.context.new_cdp_session(page)
        session.send("Network.enable")
        session.on("Network.loadingFinished", lambda done: sizes.append(done["encodedDataLength"]))
        page.on("websocket", lambda live: live.on("framereceived", lambda f: sizes.append(len(f))))
        page.goto(link)
        join(page)
    return sum(sizes)


if __name__ == "__main__":
    runs = {"class": a_class, "memory": memory, "study": a_study, "bytes": first_grid_bytes}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=runs)
    parser.add_argument("--seconds", type=int, default=60, help="of steady answering")
    parser.add_argument("--minutes", type=int, default=60, help="of the class's time, for memory")
    parser.add_argument("--against", action="append", default=[], help=first_grid_bytes.__doc__)
    arguments = parser.parse_args()
    runs[arguments.what](arguments)
