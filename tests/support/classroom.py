"""A class on this machine only: its students as objects, or in real pages."""

import csv
import io
import re
import shutil
from contextlib import closing
from pathlib import Path

from playwright.sync_api import expect

from subsetlab.core.workflows.classroom import codes
from subsetlab.core.workflows.classroom.images import open_images
from support.browser import PHONE, GridView, Server, open_page, settle


class ClassServer(Server):
    def __init__(self, home, *arguments, **options):
        super().__init__(home, "--classroom", "--host=127.0.0.1", *arguments, **options)

    def printed(self, label):
        """The latest value that the terminal gave for this label."""
        return re.findall(rf"^  {label}: +(\S+)", self.log, re.MULTILINE)[-1]

    def lecturer(self, browser, **context):
        page = open_page(browser, self.printed("Sign-in link"), **context)
        expect(page.get_by_alt_text("QR code")).to_be_visible()
        return page

    def student(self, browser, **context):
        return join(open_page(browser, self.printed("Join link"), PHONE, **context))


def join(page):
    page.get_by_role("button", name="Join").click()
    return GridView(page)


def pseudonym(page):
    return page.locator(".sl-student b").inner_text()


def show_view(board, view):
    board.get_by_role("radio", name=view).click()
    board.locator(f".st-key-class-view-{view}").wait_for(state="attached")
    settle(board)


def flip(page, label):
    page.get_by_text(label, exact=True).click()


def download_rows(board):
    show_view(board, "Manage")
    with board.expect_download() as download:
        board.get_by_role("button", name="Download the choices").click()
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


def admit(room, device=None):
    return room.join(device or codes.new_token(), room.plan.code, "")


def answer(seat, taste="sunglasses", grids=1, **details):
    """Pick the images with ``taste`` in their names. Returns the last grid, as it was dealt."""
    for _ in range(grids):
        labeller, grid = seat.current()
        names = [labeller.collection.named_items[item].name for item in grid.deal.items]
        positions = [at for at, name in enumerate(names) if taste in name]
        assert labeller.submit(grid.token, positions, **details) == "stored"
    return grid


def files_holding(folder, needle):
    return [path for path in folder.rglob("*") if path.is_file() and needle in path.read_bytes()]
