"""A class and a study on a real server, with simulated phones.

A phone answers, waits for stars and polls as the page does. It asks for nothing between its taps.

class   30 students and the live board: the waits for a grid and its stars, and the grids unscored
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
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from common import ROOT, print_table

from subsetlab.core.classroom.room import Room
from subsetlab.core.classroom.student import FILE_NAME
from subsetlab.core.projects.database import Database
from subsetlab.core.projects.journal import Journal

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
# Milliseconds from a submit to the next grid, and to its stars; and grids unscored at two moments.
MEASURES = ("grid", "stars", "shown", "answered")


class Phone:
    """It picks by one attribute, slips now and then, and keeps what was acknowledged."""

    def __init__(self, link, number, names, tls=None):
        self.address, self.names, self.tls = urlsplit(link), names, tls
        self.id, self.query = f"p{number}", self.address.query + (f"p{number}" if tls else "")
        self.taste, self.rng = TASTES[number % len(TASTES)], random.Random(number)
        self.connections, self.cookie = threading.local(), ""
        self.acknowledged, self.journal = {}, None
        self.measured = defaultdict(list)
        self.request("/join")
        self.screen = self.post("join", {"code": self.query.split("&")[0].removeprefix("code=")})
        self.name = self.id if tls else self.screen["heading"]["pseudonym"]

    def request(self, path, message=None):
        """The body of a reply of 200. Like a browser, it tries a stale connection again at once."""
        for fresh in (False, True):
            if fresh or not hasattr(self.connections, "open"):
                host = self.address.netloc
                secure = self.tls and http.client.HTTPSConnection(host, context=self.tls)
                self.connections.open = secure or http.client.HTTPConnection(host)
            headers = {"Content-Type": "application/json", "Cookie": self.cookie}
            body = None if message is None else json.dumps(message).encode()
            try:
                self.connections.open.request(
                    "POST" if body else "GET", f"{path}?{self.query}", body, headers
                )
                response = self.connections.open.getresponse()
                content = response.read()
            except (OSError, http.client.HTTPException):
                self.connections.open.close()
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
        polled, waiting = time.time() - self.rng.uniform(0, self.screen["pollMs"] / 1000), None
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
            self.count_unscored("answered", screen["heading"]["number"])
            self.screen = self.post("answer", answer)
            self.measured["grid"].append(1000 * (time.time() - due))
            self.count_unscored("shown", screen["heading"]["number"])
            self.acknowledged[screen["heading"]["number"]] = list(zip(shown, liked, strict=True))
            if self.screen["awaiting"]:
                waiting = threading.Thread(target=self.await_stars, args=[self.screen, due])
                waiting.start()
            elif self.screen["predicted"] is not None:
                self.measured["stars"].append(1000 * (time.time() - due))
        if waiting:
            waiting.join()

    def await_stars(self, screen, due):
        """Stars that had not come when their grid was answered count as an endless wait."""
        question, reply = {"token": screen["token"], "picked": [], "awaiting": True}, screen
        while reply["awaiting"] and self.screen is screen:
            reply = self.post("suggest", question)
        arrived = reply.get("predicted") is not None
        self.measured["stars"].append(1000 * (time.time() - due) if arrived else np.inf)

    def count_unscored(self, moment, last):
        """Grids 2 to ``last`` that have no prediction, by the student's file. Grid 1 needs none."""
        if self.journal:
            grids = (grid for grid in self.journal.grids() if 1 < grid.number <= last)
            self.measured[moment].append(sum(grid.prediction is None for grid in grids))


@contextmanager
def serving(*arguments):
    """A server, and the names of its images."""
    with tempfile.TemporaryDirectory() as home:
        with closing(Room(Path(home) / "classroom")) as room:
            names = [item.name for item in room.images.items]
            room.switch(shared_address=True)  # every phone is this machine
        with ClassServer(home, *arguments) as server:
            yield server, names
            if "Traceback" in server.log:
                sys.exit(f"The server logged an error:\n{server.log[-4000:]}")


def steadily(phones, grids, every, meanwhile=lambda: None):
    """What the phones measured, by name. Each starts at a random moment, so submits collide."""
    start = time.time() + 1

    def run(phone):
        phone.measured, phase = defaultdict(list), phone.rng.random()
        turns = (phase + grid + phone.rng.uniform(-0.1, 0.1) for grid in range(grids))
        phone.answer_at([start + every * turn if every else 0 for turn in turns])

    with ThreadPoolExecutor(len(phones)) as threads:
        running = threads.map(run, phones)
        meanwhile()
        list(running)
    return pooled([phone.measured for phone in phones])


def pooled(measured):
    return {name: [value for each in measured for value in each[name]] for name in MEASURES}


def percentiles(values):
    """The median and the 95th percentile, each a value that occurred."""
    return np.percentile(values, [50, 95], method="higher")


def megabytes(server):
    """Resident memory of the server and its workers."""
    process = psutil.Process(server.process.pid)
    return sum(each.memory_info().rss for each in (process, *process.children())) / 2**20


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


def print_waits(runs):
    alone = percentiles(next(iter(runs.values()))["grid"])[1]
    rows = (
        (name, len(run["grid"]), f"{median:.1f}", f"{p95:.1f}", f"{p95 / alone:.2f}×")
        for name, run in runs.items()
        for median, p95 in [percentiles(run["grid"])]
    )
    print_table(("who", "answers", "median, ms", "p95, ms", "p95 against one"), rows)


def print_stars(runs):
    print("Each pair is a median and a 95th percentile.\n")
    titles = {
        "stars": "submit to stars, ms",
        "shown": "earlier grids unscored when a grid is shown",
        "answered": "grids unscored when one is answered, itself included",
    }
    rows = (
        (
            name,
            *("{:.0f}, {:.0f}".format(*percentiles(run[measure])) for measure in titles),
            f"{np.isinf(run['stars']).mean():.1%}",
        )
        for name, run in runs.items()
    )
    print_table(("who", *titles.values(), "answered before their stars"), rows)


def a_class(options):
    grids = options.seconds // EVERY_SECONDS
    with serving() as (server, names), chromium() as browser:
        show_view(server.lecturer(browser, reduced_motion="reduce"), "Live")
        phones = [Phone(server.printed("Join link"), number, names) for number in range(33)]
        files = server.home.glob(f"classroom/students/*/{FILE_NAME}")
        journals = [Journal(Database(path)) for path in files]
        by_name = {journal.value("student")["pseudonym"]: journal for journal in journals}
        for phone in phones:
            phone.journal = by_name[phone.name]
        runs = {
            "one student": pooled(
                [steadily([one], grids, ALONE_EVERY_SECONDS) for one in phones[:3]]
            ),
            "30, each every 5 s": steadily(phones[3:], grids, EVERY_SECONDS),
            "30 at once": steadily(phones[3:], 1, 0),
        }
        print_waits(runs)
        print_stars(runs)
        print(f"The server and its workers ended at {megabytes(server):.0f} MB.")
        scored = [grid for journal in journals for grid in journal.grids() if grid.prediction]
        stale = sum(grid.prediction.trained_on != grid.number - 1 for grid in scored)
        print(f"Of {len(scored):,} predictions, {stale} lacked any of the student's earlier grids.")
        for journal in journals:
            journal.database.close()
        audit(server, phones)


def memory(options):
    stages = 6
    with serving() as (server, names):
        phones = [Phone(server.printed("Join link"), number, names) for number in range(30)]
        grids, sizes = options.minutes * 12 // stages, [megabytes(server)]
        for _ in range(stages):
            steadily(phones, grids, 0)
            sizes.append(megabytes(server))
        minutes = (f"{stage * grids / 12:.3g}" for stage in range(stages + 1))
        print_table(("class minute", *minutes), [("with workers, MB", *map(round, sizes))])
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
    sizes = []
    with serving() as (server, _), chromium() as browser:
        page = open_page(browser, "about:blank", PHONE)
        session = page.context.new_cdp_session(page)
        session.send("Network.enable")
        session.on("Network.loadingFinished", lambda done: sizes.append(done["encodedDataLength"]))
        page.goto(server.printed("Join link"))
        join(page)
    print(f"A phone receives {sum(sizes):,} bytes before its first grid.")


if __name__ == "__main__":
    runs = {"class": a_class, "memory": memory, "study": a_study, "bytes": first_grid_bytes}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=runs)
    parser.add_argument("--seconds", type=int, default=60, help="of steady answering")
    parser.add_argument("--minutes", type=int, default=60, help="of the class's time, for memory")
    arguments = parser.parse_args()
    runs[arguments.what](arguments)
