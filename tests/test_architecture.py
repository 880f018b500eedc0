import ast

import pytest

import subsetlab
from support.data import ROOT

LAYERS = [
    "pages", "cli", "workflows", "storage", "analysis", "evaluation", "cycle", "datasets",
    "features", "images", "learners", "solver", "metrics", "spreadsheet", "lazy", "paths",
    "types", "errors",
]  # fmt: skip
SOURCES = sorted([*(ROOT / "core").rglob("*.py"), *(ROOT / "pages").rglob("*.py")])


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: import through subsetlab"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer(parts):
    return next((LAYERS.index(part) for part in parts if part in LAYERS), None)


def test_imports_point_downward():
    upward = []
    for path in SOURCES:
        own = layer(path.relative_to(ROOT).with_suffix("").parts)
        for name in imports(path):
            target = layer(name.split(".")) if name.startswith("subsetlab.") else None
            if target is not None and target < own:
                upward.append((path.name, name))
    assert upward == []


def test_forbidden_imports():
    for path in SOURCES:
        banned = {"core", "pages", "pickle", "torch"}
        if path.is_relative_to(ROOT / "core"):
            banned.add("streamlit")
        assert not banned & {name.split(".")[0] for name in imports(path)}, path


def test_pages_call_only_workflows():
    plain_data = ("errors", "types", "lazy", "paths", "cycle.record")
    allowed = tuple(f"subsetlab.core.{name}" for name in ("workflows", *plain_data))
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
