"""A class's server on this machine only, with its lecturer and students in real pages."""

import csv
import io
import re
from pathlib import Path

from playwright.sync_api import expect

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


def files_holding(folder, needle):
    return [path for path in folder.rglob("*") if path.is_file() and needle in path.read_bytes()]
