import hashlib

import numpy as np
import pytest

from seshat_jupyter.data import digest

GRID = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize(
    "array",
    [
        GRID,
        GRID.T,
        GRID[::2, ::-1],
        GRID[:0],
        np.ma.masked_less(GRID, 3).T,
        np.array(["a", "bcd"] * 4),
        np.arange(9).astype("M8[D]"),
        np.rec.fromarrays([range(7), np.ones(7)]),
    ],
)
def test_an_array_read_in_blocks_has_the_digest_that_notebooks_store(array, monkeypatch):
    monkeypatch.setattr(digest, "_BLOCK", 5)
    whole = b"\0".join([str(array.shape).encode(), array.tobytes(), b""])
    assert digest.digest(array) == hashlib.sha256(whole).hexdigest()
