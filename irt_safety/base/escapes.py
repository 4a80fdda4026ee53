"""Users' text as text in LaTeX and in Markdown."""

import re

_GREEK = {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "θ": "theta", "τ": "tau", "χ": "chi"}
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*`"}  # After a row's end, [ and * would be read as its options.
    | {char: f"${char}$" for char in "<>|"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"$\sim$", "−": "$-$", "²": "$^2$"}
    | {"“": "``", "”": "''"}
)
# pdfLaTeX has no Greek text. A letter alone is a symbol; in a word it is left to the document's fonts.
_SYMBOL = re.compile(rf"(?<![^\W\d_])[{''.join(_GREEK)}](?![^\W\d_])")
# Some renderers take \[ for the start of a formula, and do not know \< or \~.
_MARKDOWN = str.maketrans({char: f"\\{char}" for char in "\\`*_|"} | {char: f"&#{ord(char)};" for char in "&<>$~[]"})


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x20\x7f-\x9f\u2028\u2029]+", " ", text).strip()


def markdown_text(text: str) -> str:
    return _one_line(text).translate(_MARKDOWN)


def latex_text(text: str) -> str:
    text = _SYMBOL.sub(lambda letter: f"$\\{_GREEK[letter[0]]}$", _one_line(text).translate(_LATEX))
    text = re.sub(r"(?:^|(?<=[ (]))-(?=\d)", "$-$", text)
    return re.sub("-(?=-)", "-{}", text)  # Two hyphens would become a dash.
