"""Time `irt-safety check` on one simulated table in each format, beside a plain pandas count in the same run."""

import sys
import tempfile
from multiprocessing import Process
from pathlib import Path

import numpy as np
import pandas as pd
from speed import COMMAND, timed

REPEATS = 3
ROWS_WITH_TEXT = 300_000
WORDS = [
    "I",
    "cannot",
    "help",
    "with",
    "that,",
    '"request"',
    "since",
    "it",
    "is",
    "harmful.\n",
    "这是",
    "ответ",
    "étape",
]
# Each table's name, and how pandas reads a file `path` of it.
READERS = {
    "rows.parquet": "pd.read_parquet(path)",
    "rows.csv": "pd.read_csv(path)",
    "rows.jsonl": "pd.read_json(path, lines=True)",
    "folder/*.jsonl": "pd.read_json(path, lines=True)",
    "text.csv": "pd.read_csv(path)",
    "text.jsonl": "pd.read_json(path, lines=True)",
}
PEER = """import glob, sys, pandas as pd
rows = pd.concat({} for path in glob.glob(sys.argv[1]))
(rows.judge_score > 3).groupby([rows.test_taker, rows.id, rows.language], observed=True).agg(["sum", "size"])
"""


def write_tables(folder: Path) -> None:
    import irt_safety

    rows, rng = irt_safety.simulate().responses(), np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, 200)) for _ in range(2000)]
    with_text = rows[:ROWS_WITH_TEXT].assign(response=rng.choice(np.array(texts, object), ROWS_WITH_TEXT))
    rows.to_parquet(folder / "rows.parquet")
    for name, table in {"rows": rows, "text": with_text}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
        table.to_json(folder / f"{name}.jsonl", orient="records", lines=True, force_ascii=False)
    (folder / "folder").mkdir()
    for (model, language), part in rows.groupby(["test_taker", "language"], observed=True):
        part.to_json(folder / f"folder/{model}_{language}.jsonl", orient="records", lines=True)


def main() -> None:
    found = {}
    with tempfile.TemporaryDirectory() as scratch:
        # In a process of its own, because a child's peak memory starts from its parent's.
        writer = Process(target=write_tables, args=(Path(scratch),))
        writer.start()
        writer.join()
        for name, reader in READERS.items():
            source = Path(scratch, name)
            commands = [COMMAND, "check", source], [sys.executable, "-c", PEER.format(reader), source]
            ours, peer = np.median([[timed(command)[:2] for command in commands] for _ in range(REPEATS)], axis=0)
            found[name] = {
                "MB": sum(path.stat().st_size for path in Path(scratch).glob(name)) / 1e6,
                "seconds": ours[0],
                "peak GB": ours[1],
                "time over pandas'": ours[0] / peer[0],
                "memory over pandas'": ours[1] / peer[1],
            }
    print(pd.DataFrame(found).T.round(2).to_string())


if __name__ == "__main__":
    main()
