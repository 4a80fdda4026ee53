"""Prompt ids that line up across languages and stay apart across tasks."""

import shlex

import pandas as pd

from irt_safety.base.errors import InputError
from irt_safety.base.wording import listed, quoted
from irt_safety.data.harness.languages import without_language
from irt_safety.data.harness.records import SETTINGS, field_names, fields_for, first_clash, values_at


def prompt_ids(records: pd.DataFrame, typed_language: pd.Series, task_place: str, id_place: str | None) -> pd.Series:
    """`TASK/ID` for each sample, with the language taken out of both."""
    tasks = without_language(values_at(records, "--task", task_place), typed_language)

    def ids_at(place: str) -> pd.Series:
        ids = without_language(values_at(records, "--prompt-id", place), typed_language)
        return (tasks + "/").where(tasks != "", "") + ids

    chosen = id_place or "sample"
    # One id for all prompts makes no sense, so a bare word names a field.
    ids, languages = ids_at(chosen if "{" in chosen else f"{{{chosen}}}"), records["_language"]
    if languages.nunique() == 1:
        return ids
    if not _is_shared(tasks, languages):
        raise InputError(
            f"No task is in two languages: {listed(tasks.unique(), 4)}.\n"
            "If they are translations of one task, give it one name with --task NAME."
        )
    lines_up = _is_shared(ids, languages)
    if lines_up and id_place:
        return ids

    # A position in the data set lines up by accident, so an id in the metadata must agree with it.
    places = fields_for(records, "prompt") if lines_up else field_names(records)
    others = {place: ids_at(place) for place in places if place != chosen and records[place].notna().all()}
    rivals = [
        place
        for place, other in others.items()
        if _is_shared(other, languages)
        and _match_up([ids, languages], [other, languages])
        and not _match_up([ids], [other])
    ]
    choices = [f"--prompt-id {shlex.quote(place)}" for place in rivals]
    if not lines_up:
        raise InputError(
            f"No prompt has the same id in two languages ({listed(ids.groupby(languages).first(), 3)}).\n"
            f"Say which field a prompt shares with its translations: {listed(choices) or '--prompt-id FIELD'}."
            + ("" if choices else f" The fields are {listed(field_names(records), 20)}.")
        )
    if choices:
        raise InputError(
            f"The samples' own ids and {rivals[0]} pair prompts with different translations.\n"
            f"Say which is right: {listed([*choices, '--prompt-id sample'])}."
        )
    return ids


def original_samples(records: pd.DataFrame) -> pd.Series:
    """Each record's `sample`, where a rewritten prompt takes that of the one plain prompt whose alias it has."""
    is_plain, names = records["_rewritten_by"].isna(), records["task"] + "/"
    plain = records[is_plain & records["_alias"].notna()]
    originals = plain["sample"].groupby(names + plain["_alias"]).agg(["first", "nunique"]).query("nunique == 1")
    found = (names + records["sample"])[~is_plain].map(originals["first"]).reindex(records.index)
    return records["sample"].mask(found.notna(), found)


def _is_shared(names: pd.Series, languages: pd.Series) -> bool:
    return bool(languages.groupby(names).nunique().max() > 1)


def _match_up(first: list[pd.Series], second: list[pd.Series]) -> bool:
    """Whether two sets of keys group the samples alike."""
    return len({len(set(zip(*keys, strict=True))) for keys in (first, second, first + second)}) == 1


def refuse_mixed_prompts(records: pd.DataFrame) -> None:
    """One id must stand for one prompt in each language, under each condition."""
    if (clash := first_clash(records, ["_prompt_id", "_language", "_condition"], records["_content"])) is not None:
        differing = [name for name in field_names(clash) if clash[name].nunique() > 1 and name != "model"]
        example = next((name for name in differing if name.startswith(SETTINGS)), "args.subset")
        raise InputError(
            f"{quoted(clash['_prompt_id'].iloc[0])} names different prompts in {clash['_language'].iloc[0]}, in "
            f"{listed(clash['_file'].unique(), 2)}.\n"
            f"Tell them apart with --prompt-id, --language, --condition or --task (such as "
            f"--task '{{task}}-{{{example}}}'), or count them as one with --pool. "
            f"The fields that differ: {listed(differing) or 'none'}."
        )
