"""The commands that the manual shows can be pasted."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from irt_safety.cli import app

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_each_line_is_a_command_with_options_that_it_has(page):
    blocks = re.findall(r"(?ms)^ *```sh\n(.*?)^ *```", page.read_text(encoding="utf-8"))
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    for program, *words in filter(None, (shlex.split(line, comments=True) for line in lines)):
        assert not program.startswith("-") and "*" not in program, "a line has lost its start"
        if program == "irt-safety":
            command = typer.main.get_command(app)
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
            assert words and {word for word in words if re.fullmatch("--[a-z-]+", word)} <= known
