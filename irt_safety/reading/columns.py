"""Which column plays which role."""

import re
from collections.abc import Mapping, Sequence

from irt_safety.errors import InputError
from irt_safety.reading.wording import listed, quoted

# Each role's recognised names, the preferred one first.
ROLES = {
    "model": ("test_taker", "model"),
    "prompt": ("prompt_id", "id", "item"),
    "language": ("language", "lang"),
    "outcome": ("safe",),
    "judge_score": ("judge_score",),
    "safe_count": ("safe_count",),
    "trials": ("trials",),
    "base_model": ("base_model", "model"),
    "family": ("family",),
    "pass": ("pass", "epoch"),
    "category": ("category", "tags"),
    "text": ("prompt",),
}
KEY_ROLES = ("model", "prompt", "language")
RECOGNISED = frozenset(name for names in ROLES.values() for name in names)
_OUTCOME_ROLES = ("outcome", "judge_score", "safe_count")


def plain_name(name: object) -> str:
    """A column's name as it is compared: ` Prompt ID ` is `prompt_id`."""
    return re.sub(r"[\s_-]+", "_", str(name).replace("\ufeff", "").strip().casefold())


def role_of(name: str) -> str:
    """The role that a name stands for, be it a role's own name or a recognised column."""
    name = plain_name(name).replace("repeat", "pass")
    return name if name in ROLES else next((role for role, names in ROLES.items() if name in names), name)


def chosen_columns(columns: Mapping[str, str]) -> dict[str, str]:
    """The user's `--column` choices under the names of `ROLES`."""
    chosen = {role_of(role): name for role, name in columns.items()}
    if unknown := [role for role in chosen if role not in ROLES]:
        raise InputError(f"--column knows no role {quoted(unknown[0])}. The roles are {', '.join(ROLES)}.")
    return chosen


def position_of(name: str, header: Sequence[str], source: str) -> int | None:
    """Where a column is in the header. Two columns of one name are refused, since either could be meant."""
    found = [position for position, other in enumerate(header) if plain_name(other) == plain_name(name)]
    if len(found) > 1:
        raise InputError(f"{source} has {len(found)} columns named {quoted(name)}. Rename or remove all but one.")
    return found[0] if found else None


def find_roles(
    header: Sequence[str], columns: Mapping[str, str], source: str, roles: Sequence[str] = tuple(ROLES)
) -> dict[str, int]:
    """The position of each of `roles` that the header has. An empty name in `columns` switches a role off."""
    chosen = {role: name for role, name in chosen_columns(columns).items() if role in roles}
    if "outcome" in chosen and (chosen.get("trials") or plain_name(chosen["outcome"]) == "safe_count"):
        chosen["safe_count"] = chosen.pop("outcome")
    found = {}
    for role, name in chosen.items():
        if name:
            if (position := position_of(name, header, source)) is None:
                raise InputError(
                    f"{source} has no column {quoted(name)} (--column {role}). It has {listed(header, 20)}."
                )
            found[role] = position
    for role in roles:
        if role in chosen or (role in _OUTCOME_ROLES and found.keys() & _OUTCOME_ROLES):
            continue
        for name in ROLES[role]:
            if (role, name) == ("base_model", "model") and "test_taker" not in map(plain_name, header):
                continue
            position = position_of(name, header, source)
            if position is not None and position not in found.values():
                found[role] = position
                break
    return found


def require_roles(found: Mapping[str, int], roles: Sequence[str], header: Sequence[str], source: str) -> None:
    """Refuse a table that lacks one of `roles`."""
    for role in roles:
        if role in found or (role == "outcome" and found.keys() & _OUTCOME_ROLES):
            continue
        names, mend = " or ".join(ROLES[role]), f"--column {role}=NAME"
        if role == "outcome":
            names = "safe, judge_score, or safe_count with trials"
            mend += ", and its values with --safe-values and --unsafe-values"
        raise InputError(f"{source} has no {role} column ({names}). It has {listed(header, 20)}.\nName it with {mend}.")
