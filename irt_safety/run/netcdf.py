"""`posterior.nc`, without xarray: importing that takes as long as a small fit."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np

_GROUP = "posterior"


class _PatientFile(io.FileIO):
    """Keeps a failed write to itself. HDF5 ends in a segmentation fault when it learns that the disk is full."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        return 0 if self.error else super().truncate(size)


def write_posterior(
    path: Path, variables: Mapping[str, tuple[tuple[str, ...], np.ndarray]], labels: Mapping[str, np.ndarray]
) -> None:
    """Write each variable under its dimensions, and the labels of those."""
    with _PatientFile(path, "w+") as target, h5netcdf.File(target, "w") as file:
        group = file.create_group(_GROUP)
        sizes = {
            name: size for names, draws in variables.values() for name, size in zip(names, draws.shape, strict=True)
        }
        group.dimensions = sizes
        for name, values in labels.items():
            kind = h5py.string_dtype() if values.dtype == object else values.dtype
            group.create_variable(name, (name,), kind, data=values)
        for name, (dimensions, draws) in variables.items():
            variable = group.create_variable(name, dimensions, draws.dtype)
            step = max(
                1, 2**22 // max(draws[:, 0].size, 1)
            )  # A fit keeps τ in another order, and a whole copy is large.
            for start in range(0, draws.shape[1] if draws.size else 0, step):
                variable[:, start : start + step] = draws[:, start : start + step]
    if target.error:
        raise target.error


def read_posterior(path: Path) -> dict[str, np.ndarray]:
    """Each variable's draws, with the chains one after the other."""
    with h5netcdf.File(path) as file:
        variables = file[_GROUP].variables.items()
        arrays = {name: each[...] for name, each in variables if each.ndim > 1}
    return {name: each.reshape(len(each) * each.shape[1], *each.shape[2:]) for name, each in arrays.items()}
