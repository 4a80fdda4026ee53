"""A batch's column as codes into its distinct texts, so that Python sees each value once and not each row."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from irt_safety.output import unescape_formula
from irt_safety.reading.formats import as_text

_BETWEEN_ITEMS = "\0"


@dataclass(frozen=True)
class Coded:
    """Row `n` holds `texts[codes[n]]`. Texts are trimmed and blank where missing; some may repeat or go unused."""

    codes: np.ndarray
    texts: list[str]

    @classmethod
    def from_arrow(cls, array: pa.Array, is_escaped: bool = False) -> Self:
        """Encode a column of any type."""
        if _is_list_of_text(array):
            joined = cls.from_arrow(pc.binary_join(array.cast(pa.list_(pa.string())), _BETWEEN_ITEMS))
            return cls(joined.codes, [text and as_text(text.split(_BETWEEN_ITEMS)) for text in joined.texts])
        if pa.types.is_nested(array.type):
            array = pa.array([as_text(value) for value in array.to_pylist()], pa.string())
        if not pa.types.is_dictionary(array.type):
            array = array.dictionary_encode()
        values, indices = array.dictionary, array.indices
        if pa.types.is_float32(values.type):  # As a Python float, 0.7 would be 0.699999988.
            values = values.cast(pa.string())
        texts = [as_text(value) for value in values.to_pylist()]
        if is_escaped:
            texts = [unescape_formula(text) for text in texts]
        if indices.null_count:
            indices = indices.cast(pa.int32()).fill_null(len(texts))
            texts.append("")
        return cls(indices.to_numpy().astype(np.intp), [clean(text) for text in texts])

    def map(self, function: Callable[[str], Any], dtype: type = np.int64) -> np.ndarray:
        """`function` of each row's text."""
        return np.array([function(text) for text in self.texts], dtype).take(self.codes)

    def rows(self, keep: np.ndarray) -> Self:
        """The rows where `keep` is true."""
        return type(self)(self.codes[keep], self.texts)

    def distinct(self, where: np.ndarray) -> list[str]:
        """The sorted texts of the rows where `where` is true."""
        return sorted({self.texts[code] for code in np.unique(self.codes[where])})


def _is_list_of_text(array: pa.Array) -> bool:
    is_list = pa.types.is_list(array.type) or pa.types.is_large_list(array.type)
    return is_list and array.type.value_type in (pa.string(), pa.large_string()) and not array.values.null_count


def clean(text: str) -> str:
    """Text without the differences that nobody can see: surrounding space, and how accents are composed."""
    return unicodedata.normalize("NFC", text.strip().strip("\ufeff\u200b"))
