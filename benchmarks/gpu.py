"""Time the fit on the GPU against the CPU, on simulated tables, and check that the results agree."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import irt_safety

SHAPES = {
    "1.9M rows": {},
    "19M rows, 100 passes": {"passes": 100},
    "19M rows, 3,150 prompts": {"prompts": 3150},
}
TERMS = ("theta", "delta", "alpha", "beta", "gamma", "tau")


def measure(folder: Path) -> None:
    """Fit each shape four times in this process, the first with nothing compiled."""
    rows = {}
    for name, shape in SHAPES.items():
        counts, seconds, runs = irt_safety.simulate(**shape).counts, [], []
        for _ in range(4):
            start = time.perf_counter()
            runs.append(irt_safety.fit(counts))
            seconds.append(time.perf_counter() - start)
        tables = [pd.concat([getattr(run, term) for term in TERMS], ignore_index=True) for run in runs]
        tables[0].to_parquet(folder / f"{name}.parquet")
        rows[name] = {
            "device": runs[0].info["device"],
            "first fit, s": seconds[0],
            "compiled, s": statistics.median(seconds[1:]),
            "of which inference, s": statistics.median(run.info["seconds"]["fit"] for run in runs[1:]),
            "repeats exactly": all(table.equals(tables[0]) for table in tables),
        }
    print(pd.DataFrame(rows).T.infer_objects().round(2).to_string(), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measure-into", type=Path, help=argparse.SUPPRESS)
    if folder := parser.parse_args().measure_into:
        measure(folder)
        return
    with tempfile.TemporaryDirectory() as default, tempfile.TemporaryDirectory() as cpu:
        for scratch, platform in [(default, "gpu"), (cpu, "cpu")]:
            environment = os.environ | {"IRT_SAFETY_DEVICE": platform}
            subprocess.run([sys.executable, __file__, "--measure-into", scratch], env=environment, check=True)
        for name in SHAPES:
            ours, theirs = (pd.read_parquet(Path(scratch, f"{name}.parquet")) for scratch in (default, cpu))
            apart = (ours[["mean", "lower", "upper"]] - theirs[["mean", "lower", "upper"]]).abs().max(axis=1)
            flags = [table["flagged"].eq(True) for table in (ours, theirs)]
            print(
                f"{name}: means and bounds differ from the CPU's by at most {(apart / theirs['sd']).max():.4f} sd; "
                f"{(flags[0] != flags[1]).sum()} of {flags[1].sum():,} flags differ"
            )


if __name__ == "__main__":
    main()
