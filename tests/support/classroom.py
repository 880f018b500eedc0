"""A class on this machine only: its students as objects, or in real pages."""

import csv
import io
import json
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from playwright.sync_api import expect

from subsetlab.core.classroom import codes
from subsetlab.core.classroom.images import open_images
from subsetlab.core.workers import POOL
from support.browser import PHONE, GridView, Server, open_page, settle
from support.data import ROOT

EXAMPLE_STUDY = ROOT / "examples" / "study.toml"

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
# Around the server block of docs/hosting.md, so that the documented one is what is tested.
_NGINX_MAIN = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events { worker_connections 4096; }
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    %s
}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def https_proxy(folder, port, server):
    """nginx on loopback, with a certificate of its own making, in front of ``server``."""
    certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout privkey.pem -out fullchain.pem"
    command = ["openssl", *certificate.split(), *files.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    guide = (ROOT / "docs" / "hosting.md").read_text(encoding="utf-8")
    block = re.search(r"```nginx\n(.*?)```", guide, re.DOTALL)[1]
    block = block.replace("listen 443", f"listen 127.0.0.1:{port}")
    block = block.replace("http://127.0.0.1:8501", server.url)
    block = block.replace("/etc/letsencrypt/live/study.example.org", str(folder))
    (folder / "nginx.conf").write_text(_NGINX_MAIN % block)
    process = subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "error.log"])
    try:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        assert process.poll() is None, (folder / "error.log").read_text()
        yield
    finally:
        process.kill()
        process.wait()


class ClassServer(Server):
    def __init__(self, home, *arguments, **options):
        super().__init__(home, "--classroom", "--host=127.0.0.1", *arguments, **options)

    def printed(self, label):
        """The latest value that the terminal gave for this label."""
        return re.findall(rf"^  {label}: +(\S+)", self.log, re.MULTILINE)[-1]

    def lecturer(self, browser, **context):
        page = open_page(browser, self.printed("Sign-in link"), **context)
        expect(page.get_by_role("button", name="Test the connection")).to_be_visible()
        return page

    def student(self, browser, **context):
        return join(open_page(browser, self.printed("Join link"), PHONE, **context))


def join(page):
    page.get_by_role("button", name="Join").click()
    return GridView(page)


def pseudonym(page):
    return re.search("You are (.*) ·", page.locator("#place").inner_text())[1]


def show_view(board, view):
    board.get_by_role("radio", name=view).click()
    board.locator(f".st-key-class-view-{view}").wait_for(state="attached")
    settle(board)


def flip(page, label):
    page.get_by_text(label, exact=True).click()


def download_rows(board):
    show_view(board, "Manage")
    with board.expect_download() as download:
        board.get_by_role("link", name="Download the choices").click()
    return read_rows(Path(download.value.path()).read_bytes())


def read_rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def with_faces(class_folder, tmp_path_factory):
    """Read the drawn faces once for all tests, and give this class a copy."""
    prepared = tmp_path_factory.getbasetemp() / "class-faces"
    if not prepared.exists():
        with closing(open_images(None, prepared)):
            pass
    shutil.copytree(prepared / "faces", class_folder / "faces")
    return class_folder


def study_source(**keys):
    keys = {"consent": "May we?", "question": "Which?", "trials": 4, "seed": 1, **keys}
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def admit(room, device=None, participant_id="", personal="", address=None):
    """Join from a browser, which has an address of its own unless one is given."""
    device = device or codes.new_token()
    return room.join(device, room.plan.code, address or device, participant_id, personal)


def answer(student, taste="sunglasses", grids=1, **details):
    """Pick the images named with ``taste``. It never waits for stars. Returns the last grid."""
    grid = None
    for _ in range(grids):
        grid = student.current()
        names = [student.labeller.collection.named_items[item].name for item in grid.items]
        positions = [at for at, name in enumerate(names) if taste in name]
        assert student.submit(grid.token, positions, **details) == "stored"
    return grid


def scored(student):
    """The open grid, once it and all before it have their predictions."""
    return student.labeller.scored(student.current())


@contextmanager
def busy():
    """No student's model can be fitted within this block."""
    with ExitStack() as held:
        for worker in POOL:
            held.enter_context(worker._busy)
        yield


def files_holding(folder, needle):
    return [path for path in folder.rglob("*") if path.is_file() and needle in path.read_bytes()]
