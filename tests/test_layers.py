"""Imports point only back along the way that the data moves, also those inside functions."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "irt_safety"
# A part may import from its own layer and from earlier ones.
LAYERS = [
    ["errors", "progress", "suffixes", "output", "wording"],
    ["counts", "departures"],
    ["reading", "nlp"],
    ["adapters", "destinations", "screening", "simulation", "simulation_studies", "clusters"],
    ["results", "anchors"],
    ["model"],
    ["inference"],
    ["run"],
    ["findings", "validation", "factors", "scoring", "judging", "studies"],
    ["checking", "explanation", "planning", "comparison", "publishing"],
    ["plots"],
    ["pages"],
    ["saving"],
    ["cli"],
]
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}
# The one name that users import from a place below its code.
EXCEPTIONS = {("plots/efa.py", "saving")}


def imported_parts(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "Relative imports would escape this test."
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for root, *rest in (name.split(".") for name in names):
            if root == "irt_safety" and rest != ["__version__"]:
                yield rest[0] if rest else root


FILES = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
del FILES["__init__.py"]
IMPORTS = {(name, part) for name, path in FILES.items() for part in imported_parts(path.read_text("utf-8"))}


def part_of(name):
    return name.split("/")[0].removesuffix(".py")


def test_every_part_has_a_layer():
    assert {part_of(name) for name in FILES} == set(RANK)


def test_no_import_points_forward():
    forward = {(name, part) for name, part in IMPORTS if RANK.get(part, len(LAYERS)) > RANK[part_of(name)]}
    assert forward == EXCEPTIONS


def test_no_two_parts_import_each_other():
    needs = {part: set() for part in RANK}
    for name, part in IMPORTS - EXCEPTIONS:
        needs[part_of(name)] |= {part} - {part_of(name)}
    assert set(TopologicalSorter(needs).static_order()) == set(RANK)


def test_every_form_of_import_is_seen():
    source = "import irt_safety.cli.fit\nfrom irt_safety import plots\ndef f():\n from irt_safety.run.run import Run"
    assert set(imported_parts(source)) == {"cli", "plots", "run"}
