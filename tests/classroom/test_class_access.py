import ast
from contextlib import closing
from types import SimpleNamespace

import pytest
from streamlit.testing.v1 import AppTest

from subsetlab.core.classroom import access, codes
from subsetlab.core.classroom.access import (
    SECONDS_PER_SECRET,
    STAY_SECONDS,
    WRONG_SECRETS,
    Authenticator,
    Throttle,
)
from subsetlab.core.classroom.class_folder import ClassFolder
from subsetlab.core.errors import AccessError
from subsetlab.pages.navigation import MENU
from subsetlab.pages.widgets.session import DEVICE_COOKIE
from support.classroom import admit, files_holding
from support.data import ROOT

PAGES = {
    path.stem
    for path in (ROOT / "pages").glob("*.py")
    if "\ndef show(" in path.read_text(encoding="utf-8")
}


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def folder(tmp_path):
    with closing(ClassFolder(tmp_path)) as opened:
        yield opened


@pytest.fixture
def keeper(folder, clock):
    return Authenticator(folder, clock)


def lock_out(keeper, address):
    for _ in range(WRONG_SECRETS):
        with pytest.raises(AccessError, match="not the secret"):
            keeper.sign_in(codes.new_token(), "wrong", address)


def test_every_page_refuses_a_student_before_it_draws_anything(server, monkeypatch):
    """Each page is called directly, as if the middleware had let the student through."""
    device = codes.new_token()
    admit(server.room, device)
    monkeypatch.setattr(access, "shared", server)
    monkeypatch.setattr("streamlit.context", SimpleNamespace(cookies={DEVICE_COOKIE: device}))
    assert {name for entries in MENU.values() for name, *_ in entries} == PAGES
    shown = {}
    for name in sorted(PAGES):
        script = f"from subsetlab.pages.{name} import show\nshow()"
        page = AppTest.from_string(script, default_timeout=120).run()
        shown[name] = [getattr(part, "message", part.type) for part in page.main.children.values()]
    assert shown == {name: [access.REFUSAL] for name in shown}


def test_no_page_goes_round_the_check():
    for path in (ROOT / "pages").rglob("*.py"):
        imported = {
            alias.name
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        assert "workspace" not in imported or path.name in ("session.py", "startup.py"), path


def test_the_secret_however_it_is_typed(keeper, folder, clock):
    device = codes.new_token()
    assert not keeper.admits(device) and not keeper.admits(None)
    keeper.sign_in(device, f" {codes.grouped(keeper.secret, 4, '-').lower()}\n", "")
    restarted = Authenticator(folder, clock)
    assert restarted.admits(device)
    assert restarted.secret != keeper.secret
    for private in (device, keeper.secret, keeper.ticket):
        assert not files_holding(folder.path, private.encode())
    clock.now += STAY_SECONDS
    assert not restarted.admits(device)


def test_wrong_secrets_are_limited_across_browsers_but_never_for_good(keeper, clock):
    device = codes.new_token()
    lock_out(keeper, "a")
    for _ in range(SECONDS_PER_SECRET):
        with pytest.raises(AccessError, match="Too many"):
            keeper.sign_in(device, keeper.secret, "a")
        clock.now += 1
    assert not keeper.admits(device)
    keeper.sign_in(device, keeper.secret, "a")
    assert keeper.admits(device)


def test_a_locked_out_address_holds_up_no_other_and_no_link(keeper):
    elsewhere, beside = codes.new_token(), codes.new_token()
    lock_out(keeper, "a")
    keeper.sign_in(elsewhere, keeper.secret, "b")
    ticket = keeper.ticket
    assert not keeper.redeem(beside, "")
    assert keeper.redeem(beside, ticket)
    assert not keeper.redeem(codes.new_token(), ticket)
    assert keeper.signed_in() == 2


def test_one_ipv6_network_shares_its_tries(clock):
    throttle = Throttle(1, 10, clock)
    with pytest.raises(AccessError, match="Wrong"):
        throttle.check("2001:db8::1", "D", "C", "Wrong")
    with pytest.raises(AccessError, match="Too many"):
        throttle.check("2001:db8::2", "C", "C", "Wrong")
    throttle.check("2001:db8:0:1::1", "C", "C", "Wrong")


def test_signing_out_and_replacing_the_secret(keeper, folder, clock):
    own, other, old = codes.new_token(), codes.new_token(), keeper.secret
    for device in (own, other):
        keeper.sign_in(device, old, "")
    keeper.replace_secret(own)
    assert keeper.admits(own) and not keeper.admits(other)
    with pytest.raises(AccessError):
        keeper.sign_in(other, old, "")
    keeper.sign_out(own)
    assert not Authenticator(folder, clock).admits(own)
