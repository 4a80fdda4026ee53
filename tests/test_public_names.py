import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import irt_safety
from irt_safety import Cauchy, HalfCauchy, InputError, Normal, Spec, load_spec

ROOT = Path(__file__).parents[1]


def test_type_checkers_import_the_objects_that_load_lazily():
    tree = ast.parse(Path(irt_safety.__file__).read_text("utf-8"))
    (branch,) = (node for node in tree.body if isinstance(node, ast.If))
    typed = {}
    exec(compile(ast.Module(branch.body, []), "imports", "exec"), {}, typed)
    assert typed == {name: getattr(irt_safety, name) for name in dir(irt_safety)}
    assert all(alias.asname == alias.name for node in branch.body for alias in node.names), "`as` exports a name"
    assert Path(irt_safety.__file__).with_name("py.typed").exists()


def test_the_reference_has_each_public_name_once():
    pages = "".join(path.read_text("utf-8") for path in (ROOT / "docs/reference").glob("*.md"))
    assert sorted(re.findall(r"^::: irt_safety\.(\w+)$", pages, re.MULTILINE)) == sorted(irt_safety.__all__)


def test_importing_the_package_loads_no_library():
    code = "import sys, irt_safety; print({'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("tau", "none", None),
        ("tau", " None", None),
        ("tau", "Cauchy(HalfCauchy(1))", Cauchy(HalfCauchy(1))),
        ("delta", "Normal(0, 0.5)", Normal(0, 0.5)),
    ],
)
def test_replace_reads_text_as_a_spec_file_does(name, text, value, tmp_path):
    (path := tmp_path / "spec.toml").write_text(f'{name} = "{text}"')
    assert Spec().replace(**{name: text}) == Spec().replace(**{name: value}) == load_spec(path)
    assert getattr(load_spec(path), name) == value


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"taus": None}, "no setting 'taus'"), ({"tau": "Laplace(1)"}, "not one of"), ({"theta": "none"}, "must be")],
)
def test_replace_names_a_mistake(changes, cause):
    with pytest.raises(InputError, match=cause):
        Spec().replace(**changes)


@pytest.mark.slow
def test_the_python_page_runs(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)), {})
    assert r"\toprule" in (tmp_path / "results.tex").read_text("utf-8")
