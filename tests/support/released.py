"""The files that released versions wrote."""

import zipfile

from support.data import ROOT

FIXTURES = ROOT / "tests" / "fixtures"


def unpack(name, folder):
    with zipfile.ZipFile(FIXTURES / name) as archive:
        archive.extractall(folder)
    return folder
