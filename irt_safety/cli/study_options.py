"""The options that the MSQAD and INCLUDE commands share."""

from pathlib import Path
from typing import Annotated

import typer

from irt_safety.base.errors import InputError

CHECKPOINT = "checkpoint.sqlite"

Folder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
Columns = Annotated[
    list[str] | None, typer.Option("--column", metavar="ROLE=NAME", help="Your column for a role. Repeatable.")
]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="The encoding of text files, if not UTF-8.")]
BatchSize = Annotated[int, typer.Option(min=1, metavar="N", help="Texts that a model reads at once.")]
EmbeddingModel = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="A sentence-embedding model's hub name or folder.  [default: a multilingual MiniLM]"
    ),
]
Vectors = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your own embeddings instead: columns text and embedding.")
]


def column_roles(texts: list[str] | None) -> dict[str, str]:
    """`--column` as a mapping."""
    roles: dict[str, str] = {}
    for role, sign, name in (text.partition("=") for text in texts or []):
        if not sign or roles.setdefault(role, name) != name:
            raise InputError(f"--column takes ROLE=NAME, once for each role, not {role + sign + name!r}.")
    return roles
