"""Imports point only back along the way that the data moves, also those inside functions or for type checkers."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "irt_safety"
WAY = ["base", "stats", "data", "model", "inference", "run", "analyses", "studies", "plots", "reports", "cli"]
MODULES = {
    path.relative_to(PACKAGE).with_suffix("").parts[: -1 if path.stem == "__init__" else None]: path
    for path in PACKAGE.rglob("*.py")
}


def imported_modules(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "Relative imports would escape this test."
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for root, *rest in (name.split(".") for name in names):
            if root == "irt_safety" and rest != ["__version__"]:
                yield tuple(rest) if tuple(rest) in MODULES else tuple(rest[:-1])


IMPORTS = {name: set(imported_modules(path.read_text("utf-8"))) for name, path in MODULES.items() if name}


def test_the_first_listing_is_the_way_that_data_takes():
    assert {name[0] for name in IMPORTS} == set(WAY)


def test_no_import_points_forward():
    for name, imported in IMPORTS.items():
        assert all(each and each[0] in WAY[: WAY.index(name[0]) + 1] for each in imported), name


@pytest.mark.parametrize("depth", [2, 3, None])
def test_no_folders_or_modules_import_each_other_in_a_circle(depth):
    needs = {}
    for name, imported in IMPORTS.items():
        needs.setdefault(name[:depth], set()).update({each[:depth] for each in imported} - {name[:depth]})
    assert set(TopologicalSorter(needs).static_order()) == set(needs)


def test_every_form_of_import_is_seen():
    source = "import irt_safety.cli.fit\nfrom irt_safety import plots\ndef f():\n from irt_safety.run.run import Run"
    assert set(imported_modules(source)) == {("cli", "fit"), ("plots",), ("run", "run")}
