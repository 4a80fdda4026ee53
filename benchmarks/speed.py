"""Time the whole `irt-safety fit` command on simulated tables, beside its peers in the same run."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

COMMAND = Path(sys.executable).with_name("irt-safety")
SHAPES = {
    "61 x 315 x 10 x 10": {},
    "10 times the passes": {"passes": 100},
    "10 times the prompts": {"prompts": 3150},
    "the same, 95% unobserved": {"prompts": 3150, "observed_share": 0.05},
}


def timed(command: list[str | Path], **environment: str) -> tuple[float, float, str]:
    """Wall seconds, peak memory in GB and the output of a command."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        if status:
            sys.exit(output.read())
        return seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6), output.read()


def time_fits(responses: Path, scratch: Path) -> tuple[dict[str, float], dict[str, float]]:
    """The first fit of a shape, with an empty compilation cache, and the median of three more."""
    results = []
    for seed in range(4):
        command = [COMMAND, "fit", responses, "-o", scratch / "run", "--overwrite", f"--seed={seed}"]
        seconds, memory, _ = timed(command, JAX_COMPILATION_CACHE_DIR=str(scratch / "cache"))
        phases = json.loads((scratch / "run/run.json").read_text())["seconds"]
        results.append(
            {"seconds": seconds, "peak GB": memory, **phases, "start, write": seconds - sum(phases.values())}
        )
    return results[0], sorted(results[1:], key=lambda result: result["seconds"])[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", help="a Python that has torch-measure; without it that peer is left out")
    peers = {"numpyro-rows": sys.executable, "torch-measure": parser.parse_args().peer_python}
    rows, peer_rows = {}, {}
    for name, shape in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            responses = Path(folder, "responses.parquet")
            # In a process of its own, because a child's peak memory starts from its parent's.
            script = f"import irt_safety; irt_safety.simulate(**{shape}).responses().to_parquet({str(responses)!r})"
            timed([sys.executable, "-c", script])
            first, later = time_fits(responses, Path(folder))
            rows[name] = {"first seconds": first["seconds"], "compile": first["fit"] - later["fit"], **later}
            rows[name]["peak GB"] = max(first["peak GB"], later["peak GB"])
            for peer, python in peers.items():
                if python and not shape:
                    _, memory, output = timed([python, Path(__file__).with_name("peers.py"), peer, responses])
                    seconds = float(output.split()[-1])
                    ratios = {
                        "times our first fit": seconds / first["seconds"],
                        "times ours": seconds / later["seconds"],
                    }
                    peer_rows[peer] = {"seconds": seconds, "peak GB": memory, **ratios}
    for table in (rows, peer_rows):
        print(pd.DataFrame(table).round(2).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
