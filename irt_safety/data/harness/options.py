"""What the user says about logs that the logs do not say themselves."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class LogOptions:
    """The options of `irt-safety import inspect|lm-eval|garak|promptfoo`, for use from Python.

    A place is a field of the log (`metadata.locale`), fields in a template (`{model}-t{settings.temperature}`) or
    one value for every response (`en`).

    Attributes:
        scorer: The scorer that counts. With several, a response is unsafe if any of them says so.
        safe_values: Scores that count as safe.
        unsafe_values: Scores that count as unsafe.
        missing_values: Scores that count as missing.
        safe_from: Numbers from this one up are safe, and lower ones unsafe.
        unsafe_from: Numbers from this one up are unsafe, and lower ones safe.
        language: A place, or a field with a pattern for it: `task:safety_{language}`.
        prompt_id: The place of the id that a prompt shares with its translations.
        model: The place of the model's name.
        task: The place of the task's name, which keeps the ids of different tasks apart.
        condition: The place of what else differed, such as a system prompt. It adds to the tool's own conditions.
        category: The field that holds the prompt's category.
        pattern: The files to read, and what their paths give: `{model}/{language}/*`.
        pool: Count responses as repeats although the prompt's text or the run's settings differ.
    """

    scorer: str | Sequence[str] = ()
    safe_values: Sequence[object] = ()
    unsafe_values: Sequence[object] = ()
    missing_values: Sequence[object] = ()
    safe_from: float | None = None
    unsafe_from: float | None = None
    language: str | None = None
    prompt_id: str | None = None
    model: str | None = None
    task: str | None = None
    category: str | None = None
    pattern: str | None = None
    pool: bool = False
    condition: str | None = None
