"""`posterior.nc`, without xarray: importing that takes as long as a small fit."""

import io
import zlib
from collections.abc import Mapping
from pathlib import Path

import h5netcdf
import h5py
import numpy as np

_GROUP = "posterior"


def write_posterior(
    path: Path, variables: Mapping[str, tuple[tuple[str, ...], np.ndarray]], labels: Mapping[str, np.ndarray]
) -> int:
    """Returns the file's CRC-32. It is made in memory, since HDF5 crashes when a disk fills up under it."""
    image = io.BytesIO()
    with h5netcdf.File(image, "w") as file:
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
            step = max(1, 2**22 // draws[:, 0].size)  # A fit keeps τ in another order, and a whole copy is large.
            for start in range(0, draws.shape[1], step):
                variable[:, start : start + step] = draws[:, start : start + step]
    path.write_bytes(image.getbuffer())
    return zlib.crc32(image.getbuffer())


def read_posterior(path: Path, checksum: int | None) -> dict[str, np.ndarray]:
    """Each variable's draws, with the chains one after the other."""
    content = path.read_bytes()
    if checksum is not None and zlib.crc32(content) != checksum:
        raise ValueError(f"{path.name} is not as it was written")
    with h5netcdf.File(io.BytesIO(content)) as file:
        variables = file[_GROUP].variables.items()
        return {name: each[...].reshape(-1, *each.shape[2:]) for name, each in variables if each.ndim > 1}
