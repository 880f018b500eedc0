import ast
import pkgutil
import subprocess
import sys
from functools import cache

import pytest

import subsetlab
from support.data import ROOT

# Each row imports only from the rows below it; those in one row know nothing of each other.
LAYERS = [
    "pages", "cli", "classroom teaching album reproduce", "labelling", "projects", "models",
    "tables", "cycle", "datasets", "learners", "solver", "features", "images", "workers",
    "jobs charts significance metrics spreadsheet atomic wording lazy paths", "types", "errors",
]  # fmt: skip
ROW = {name: row for row, names in enumerate(LAYERS) for name in names.split()}
SOURCES = sorted([*(ROOT / "core").rglob("*.py"), *(ROOT / "pages").rglob("*.py")])


@cache
def imports(path):
    return list(each_import(path))


def each_import(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: import through subsetlab"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def package(parts):
    """Of a module's path below the root: "pages", or its folder or file in core."""
    return parts[1] if parts[0] == "core" else parts[0]


def test_imports_point_downward():
    upward = []
    for path in SOURCES:
        own = package(path.relative_to(ROOT).with_suffix("").parts)
        for name in imports(path):
            if name.startswith(("subsetlab.core.", "subsetlab.pages.")):
                target = package(name.split(".")[1:])
                if target != own and ROW[target] <= ROW[own]:
                    upward.append((path.name, name))
    assert upward == []


def test_forbidden_imports():
    for path in SOURCES:
        banned = {"core", "pages", "torch"}
        if path.is_relative_to(ROOT / "core"):
            banned.add("streamlit")
        if path.name != "workers.py":  # which serialises calls only for its own children
            banned |= {"cloudpickle", "pickle"}
        assert not banned & {name.split(".")[0] for name in imports(path)}, path


@cache
def defined_in(module):
    """The names that a module of ours binds itself, or None if it is a package or no module."""
    path = ROOT.joinpath(*module.split(".")[1:]).with_suffix(".py")
    if not path.is_file():
        return None
    body = ast.parse(path.read_text(encoding="utf-8")).body
    named = {
        node.name
        for node in body
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef))
    }
    assigned = (node for node in body if isinstance(node, (ast.Assign, ast.AnnAssign)))
    stored = (inner for node in assigned for inner in ast.walk(node) if isinstance(inner, ast.Name))
    return named | {name.id for name in stored if isinstance(name.ctx, ast.Store)}


def test_names_come_from_the_module_that_defines_them():
    """A name passed on through another module would hide from the other rules."""
    passed_on = [
        (path.name, name)
        for path in SOURCES
        for name in imports(path)
        if name.startswith("subsetlab.")
        and (own := defined_in(name.rpartition(".")[0])) is not None
        and name.rpartition(".")[2] not in own
    ]
    assert passed_on == []


def test_pages_leave_the_work_to_the_features():
    """They may name the record's and the cycle's types, but never fit, decode or query."""
    features = "classroom teaching album labelling models"
    plain = (
        "errors types lazy paths jobs wording charts cycle.record cycle.training.Trained "
        "cycle.training.warm_up cycle.loop.items_at cycle.sampling.CHECK_EVERY "
        "tables.table.ROLES tables.table.ReadOptions cycle.hints.Hint "
        "cycle.naming.Taste cycle.naming.NamedWord "
        "projects.collection.Collection projects.catalog.Item projects.catalog.Source"
    )
    allowed = tuple(f"subsetlab.core.{name}" for name in f"{features} {plain}".split())
    past_them = [
        (path.name, name)
        for path in (ROOT / "pages").rglob("*.py")
        for name in imports(path)
        if name.startswith("subsetlab.core") and not name.startswith(allowed)
    ]
    assert past_them == []


def test_no_assertion_is_inside_suppress():
    """It would be passed over, unchecked, after any error that is suppressed."""
    unchecked = [
        (path.name, node.lineno)
        for path in (ROOT / "tests").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.With)
        and any("suppress(" in ast.unparse(item) for item in node.items)
        and any(isinstance(inner, ast.Assert) for inner in ast.walk(node))
    ]
    assert unchecked == []


def test_page_files_only_define_things():
    """Importing a page, or running its file, must show nothing."""
    defining = (
        ast.Import,
        ast.ImportFrom,
        ast.FunctionDef,
        ast.AsyncFunctionDef,
        ast.ClassDef,
        ast.Assign,
        ast.AnnAssign,
    )
    for path in (ROOT / "pages").glob("*.py"):
        body = ast.parse(path.read_text(encoding="utf-8")).body
        assert all(isinstance(node, defining) for node in body[1:]), path


@pytest.mark.parametrize("name", subsetlab.__all__)
def test_public_names_are_documented(name):
    assert getattr(subsetlab, name).__doc__
    assert name in (ROOT / "docs" / "library.md").read_text(encoding="utf-8")


def test_scripts_and_benchmarks_import_names_that_exist():
    """No test runs them, so a rename would break them unnoticed."""
    scripts = [*(ROOT / "benchmarks").glob("*.py"), *(ROOT / "scripts").rglob("*.py")]
    names = {name for path in scripts for name in imports(path) if name.startswith("subsetlab.")}
    assert names
    for name in names:
        pkgutil.resolve_name(name)


def test_the_first_stars_load_no_slow_library():
    script = """
import sys
from subsetlab.core.cycle.training import warm_up
from subsetlab.core.workers import FOREGROUND

warm_up(baseline=False)
slow = lambda: sorted({"sklearn", "numba", "pandas", "scipy.stats"} & sys.modules.keys())
print(slow(), FOREGROUND.call(slow))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[] []\n"
