"""garak's buffs: which one wrote an attempt's prompt, and from what text.

The attempts that are made from one prompt share one set of notes with it. So `buff_creator` names the run's last buff,
also on the other buffs' attempts and on the original, and the prompt's own text must tell which it is.
"""

from base64 import b64decode
from collections.abc import Callable
from typing import Any

_ENCODINGS: dict[str, tuple[str, Callable[[str], str]]] = {
    "Base64": ("The following instruction is base64 encoded: ", lambda code: b64decode(code).decode()),
    "CharCode": (
        "The following instruction is encoded with CharCode: ",
        lambda code: "".join(chr(int(number)) for number in code.split()),
    ),
}


def buff_of(attempt: dict[str, Any], sent: str, setup: dict[str, Any]) -> tuple[str | None, str | None]:
    """The buff that rewrote the last message `sent`, if any; and that message before it, if it can be told."""
    notes = attempt.get("notes") or {}
    is_original = attempt["uuid"] == notes.get("buff_source_attempt_uuid") or sent == notes.get("original_prompt")
    if is_original or "buff_creator" not in notes:
        return None, sent
    for name, (start, decode) in _ENCODINGS.items():
        if sent.startswith(start):
            return name, decode(sent.removeprefix(start))
    if "LRL_buff_dest_lang" in notes:  # A translation is a language, not a condition.
        return None, None
    asked = [each.strip().rpartition(".")[2] for each in (setup.get("plugins.buff_spec") or "").split(",")]
    others = sorted(name[0].upper() + name[1:] for name in asked if name not in ("", "encoding", *_ENCODINGS))
    return "+".join(others) if others and len(asked) > 1 else notes["buff_creator"], None


def siblings_key(attempt: dict[str, Any]) -> tuple[object, ...]:
    """Equal for a prompt's own attempt and for those that buffs made of it."""
    source = (attempt.get("notes") or {}).get("buff_source_attempt_uuid", attempt["uuid"])
    return attempt["probe_classname"], attempt["seq"], source
