"""The settings of a run, and when a difference in them makes two runs more than repeats."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed
from irt_safety.data.harness.records import CELL, SETTINGS, field_names, first_clash
from irt_safety.data.reading.values import as_number, plain_value

# Harnesses pass any argument on to the model, so one that is not known here is taken to matter.
_NO_EFFECT = re.compile(
    "device|batch|parallel|concurren|connections|retries|timeout|delay|ratelimit|seed|cache|memory|offload|gpu|eager"
    "|trust_?remote|api_?key|^(auth_?|hf_|access_?)?token$|secret|password|header|cert|logprobs|verbose|stream|basepath",
    re.IGNORECASE,
)
# These say which model it is, so they must hold for all its responses.
_WEIGHTS = re.compile(
    r"^settings\.(.*_)?(pretrained|model|name|path|checkpoint|revision|subfolder|gguf_file|peft|delta|lora|adapter"
    "|quantization|load_in_.bit|provider)$"
)
# Wording, lengths, servers and a task's arguments may go with the language. All else must hold across a prompt's.
_PER_LANGUAGE = re.compile(
    r"^args\.|\.(template|steps|solver|doc_to_text)$|system|instruction|prompt|message|description|prefix|suffix"
    "|transform|lang|locale|until|stop|max_?(new_|output_?|completion_|gen_|model_)?(tok|len)|url",
    re.IGNORECASE,
)
_FALLBACK, _TWIN = "settings.fallback_model", "settings.config"


def effective(*layers: Mapping[str, Any] | None) -> dict[str, Any]:
    """The settings that can change an answer. Later layers override earlier ones."""
    return {
        name: effective(value) if isinstance(value, dict) else value
        for layer in layers
        for name, value in (layer or {}).items()
        if value is not None and not _NO_EFFECT.search(name)
    }


def refuse_mixed_settings(records: pd.DataFrame, model: str, task: str, condition: str) -> None:
    """A name must stand for one model, run in one way. The other arguments are the places that gave the names."""
    model, task, condition = (f"{{{place}}}" if place in records else place for place in (model, task, condition))
    if _FALLBACK in records and _FALLBACK not in model and len(other := records.dropna(subset=_FALLBACK)):
        raise InputError(
            f"{listed(other[_FALLBACK].unique())} answered in the place of {listed(other['_model'].unique())} in "
            f"{len(other):,} of the samples of {listed(other['_file'].unique(), 2)}.\n"
            f"Count those apart with {_option('model', model, _FALLBACK)}, or as the model's own with --pool."
        )
    names = [name for name in field_names(records) if name.startswith(SETTINGS) and f"{{{name}}}" not in task]
    # The most telling name first: promptfoo's `config` only numbers the providers of one name.
    for name in sorted(names, key=lambda name: (not _WEIGHTS.match(name), name == _TWIN, _may_vary(name))):
        values = records[name].fillna("")
        values = values.map({text: plain_value(text) if as_number(text) is not None else text for text in set(values)})
        clash = first_clash(records, CELL, values)
        if clash is None and (_WEIGHTS.match(name) or not _may_vary(name)):
            keys = ["_model"] if _WEIGHTS.match(name) else ["_model", "_prompt_id", "_condition"]
            clash = first_clash(records, keys, values.where(records["_has_settings"].astype(bool)))
        if clash is not None:
            # Other weights are another model, never a condition.
            conditions = (
                "" if _WEIGHTS.match(name) else f"two conditions with {_option('condition', condition, name)}, "
            )
            raise InputError(
                f"{clash['_model'].iloc[0]} ran with different {name} in {listed(clash['_file'].unique(), 2)}.\n"
                f"Make two models of it with {_option('model', model, name)}, {conditions}two tasks with "
                f"{_option('task', task, name)}, or count the runs as one model's with --pool."
            )


def unverified_repeats(records: pd.DataFrame) -> list[str]:
    """The files that count as repeats of each other although they do not record their settings."""
    unknown = records[~records["_has_settings"].astype(bool)]
    clash = first_clash(unknown, CELL, unknown["_file"])
    return [] if clash is None else list(clash["_file"])


def _may_vary(name: str) -> bool:
    return bool(_PER_LANGUAGE.search(name))


def _option(role: str, template: str, name: str) -> str:
    return f"--{role} {shlex.quote(f'{template}-{{{name}}}' if template else name)}"
