"""Programs written against a release keep working. The fixture lists what 96cff2b offered."""

import inspect
import json
from operator import attrgetter

import pytest

import subsetlab
from subsetlab.core.cli.main import main
from support.data import ROOT

RELEASED = json.loads((ROOT / "tests" / "fixtures" / "surface-v1.json").read_text())


@pytest.mark.parametrize(("name", "released"), RELEASED["calls"].items())
def test_arguments_keep_their_names_order_and_defaults(name, released):
    parameters = inspect.signature(attrgetter(name)(subsetlab)).parameters.values()
    now = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    kept, added = now[: len(released)], now[len(released) :]
    assert ["*" * (each.kind == each.KEYWORD_ONLY) + str(each) for each in kept] == released
    assert all(each.default is not each.empty for each in added)


@pytest.mark.parametrize(("command", "flags"), RELEASED["flags"].items())
def test_commands_keep_their_flags(command, flags, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    assert set(flags) <= set(capsys.readouterr().out.split())
