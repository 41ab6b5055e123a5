"""A simulation that saves each step as CSV: `io`. With --healthy it saves the same as HDF5."""

import sys
import tempfile

import h5py
import numpy as np


def simulate(folder: str, as_hdf5: bool) -> None:
    field = np.random.default_rng(1).random((400, 400))
    for _ in range(12):
        for _ in range(30):
            field = np.sin(field + np.roll(field, 1))
        if as_hdf5:
            with h5py.File(f"{folder}/field.h5", "w") as file:
                file["field"] = field
        else:
            np.savetxt(f"{folder}/field.csv", field, delimiter=",")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        simulate(scratch, "--healthy" in sys.argv)
