"""Bytes to text."""

import codecs
import gzip
from pathlib import Path
from typing import IO, Any

from irt_safety.base.suffixes import is_gzipped


def open_text(path: Path, encoding: str) -> IO[str]:
    """Open a text file, gzipped or not, past its byte-order mark."""
    opener: Any = gzip.open if is_gzipped(path) else open
    return opener(path, "rt", encoding="utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)
