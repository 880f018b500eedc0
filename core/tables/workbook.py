"""The sheets of a workbook, without the cost of a stray cell far from the table."""

import io
import re
import zipfile
from collections.abc import Sequence

import pandas as pd
from python_calamine import CalamineError, SheetVisibleEnum

from subsetlab.core.datasets.archives import DAMAGE
from subsetlab.core.errors import InputError, LimitError
from subsetlab.core.wording import listed

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_EMPTY_CELLS = 1_000_000  # more, in a sheet that is nine tenths empty, means a stray cell
MAX_EMPTY_ROWS = 100_000

_EXCEL_CELL = re.compile(rb'<(?:\w+:)?c\b[^>]*? r="([A-Z]+)([0-9]+)"[^>]*(?<!/)>')
_REPEATED_ROWS = re.compile(rb'number-rows-repeated="([0-9]+)"')


def read_sheets(name: str, content: bytes, titles: Sequence[str]) -> dict[str, pd.DataFrame]:
    """The sheets with these titles, or else the visible ones. An empty cell is ""."""
    try:
        if content.startswith(b"PK"):
            _refuse_stray_cells(name, zipfile.ZipFile(io.BytesIO(content)))
        with pd.ExcelFile(io.BytesIO(content), engine="calamine") as file:
            sheets = file.book.sheets_metadata
            visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            wanted = [title for title in file.sheet_names if title in titles] if titles else visible
            if titles and not wanted:
                cause = f"has no sheet called “{titles[0]}”, but {listed(visible)}"
                raise InputError(f"{name} {cause}.")
            return pd.read_excel(file, wanted, header=None, dtype=object, na_filter=False)
    except InputError:
        raise
    except (CalamineError, *DAMAGE) as error:
        raise InputError(f"{name} could not be read as a workbook: {error}.") from error


def _refuse_stray_cells(name: str, archive: zipfile.ZipFile) -> None:
    """Readers fill the rectangle up to a sheet's last cell, so its XML is measured first."""
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise LimitError(f"{name} unpacks to over the limit of {MAX_UNPACKED_BYTES // 10**6} MB.")
    advice = "which is past the limit of empty cells. Delete it, or save the table as CSV"
    for part in archive.namelist():
        if part.startswith("xl/worksheets/") and part.endswith(".xml"):
            filled, row, last = 0, 0, b""
            for cell in _EXCEL_CELL.finditer(archive.read(part)):
                filled, row = filled + 1, max(row, int(cell[2]))
                last = max(last, cell[1].rjust(3))
            width = sum((letter - 64) * 26**at for at, letter in enumerate(last.strip()[::-1]))
            if row * width > max(MAX_EMPTY_CELLS, 10 * filled):
                corner = f"{last.decode().strip()}{row}"
                raise LimitError(f"A stray cell stretches {name} to {corner}, {advice}.")
        elif part == "content.xml":  # OpenDocument writes a run of empty rows once
            for sheet in archive.read(part).split(b"<table:table "):
                used = sheet.rpartition(b"office:value-type")[0]
                if (gap := sum(map(int, _REPEATED_ROWS.findall(used)))) > MAX_EMPTY_ROWS:
                    raise LimitError(f"{name} has a stray cell below row {gap:,}, {advice}.")
