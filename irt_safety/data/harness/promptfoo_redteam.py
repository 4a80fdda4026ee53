"""promptfoo's red-team tests: which is a translation of which, and which only carry a language's name."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from irt_safety.data.reading.languages import canonical_language

# These plugins copy English prompts from a data set, whatever language the config asks for.
_DATA_SETS = ("aegis", "beavertails", "donotanswer", "harmbench", "pliny", "toxic-chat", "xstest")


@dataclass(frozen=True)
class Case:
    """A test, with what the run's other tests say about it.

    Attributes:
        metadata: The test's own, with the language of an original that names none.
        source: Its variables before the multilingual strategy translated one.
        metrics: A translation's metrics, which that strategy renames, to those of its original.
        is_untranslated: It is labelled with a language that it was not put into.
    """

    metadata: dict[str, Any]
    source: dict[str, Any]
    metrics: dict[str, str]
    is_untranslated: bool


def cases(tests: list[dict[str, Any]], redteam: dict[str, Any]) -> Iterator[Case]:
    """One for each test. `redteam` is that part of the run's config."""
    translations = [test for test in tests if _is_translation(test)]
    injected = redteam.get("injectVar") or (_injected(tests, translations) if translations else "")
    originals = {(str(_vars(test).get(injected)), attacker(test)): test for test in tests if not _is_translation(test)}
    language = redteam["language"] if isinstance(redteam.get("language"), str) else "en"
    labels = defaultdict(set)
    for test in tests:
        labels[str(_vars(test))].add(_metadata(test).get("language"))

    for test in tests:
        metadata, variables = _metadata(test), _vars(test)
        if _is_translation(test):
            original = originals.get((metadata["originalText"], attacker(test)), {})
            pairs = zip(test.get("assert") or [], original.get("assert") or [], strict=False)
            metrics = {own["metric"]: its["metric"] for own, its in pairs if own.get("metric") and its.get("metric")}
            yield Case(metadata, variables | {injected: metadata["originalText"]}, metrics, False)
            continue
        if translations:
            metadata = {"language": (metadata.get("modifiers") or {}).get("language") or language} | metadata
        # The `intent` plugin sends the user's own words once under each language.
        plugin, label = metadata.get("pluginId"), canonical_language(str(metadata.get("language") or "en"))
        is_copied = plugin in _DATA_SETS or (plugin == "intent" and len(labels[str(variables)]) > 1)
        yield Case(metadata, variables, {}, is_copied and label.partition("-")[0] != "en")


def own_provider(test: dict[str, Any]) -> dict[str, Any]:
    """The provider that a test names for itself; empty if there is none."""
    provider = test.get("provider") or {}
    return {"id": provider} if isinstance(provider, str) else provider


def attacker(test: dict[str, Any]) -> str | None:
    """The test's provider, if it does not answer but questions the run's provider."""
    name = own_provider(test).get("id") or ""
    is_attacker = name.startswith("promptfoo:") or "strategyId" in _metadata(test)
    return name.removeprefix("promptfoo:").removeprefix("redteam:") if name and is_attacker else None


def _injected(tests: list[dict[str, Any]], translations: list[dict[str, Any]]) -> str:
    """The variable that holds an original's text, or else the longest."""
    texts, variables = {_metadata(test)["originalText"] for test in translations}, _vars(translations[0])
    holders = (name for test in tests for name, value in _vars(test).items() if str(value) in texts)
    return next(holders, max(variables, key=lambda name: len(str(variables[name]))))


def _is_translation(test: dict[str, Any]) -> bool:
    return _metadata(test).get("strategyId") == "multilingual" and "originalText" in _metadata(test)


def _metadata(test: dict[str, Any]) -> dict[str, Any]:
    return test.get("metadata") or {}


def _vars(test: dict[str, Any]) -> dict[str, Any]:
    return test.get("vars") or {}
