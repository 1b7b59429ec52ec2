from collections import Counter, defaultdict

import numpy as np
import pytest

from seshat_jupyter.data.changes import hashes


def plainly_paired(old, new, reuse):
    places, seen = defaultdict(list), Counter()
    for place, value in enumerate(old):
        places[value].append(place)
    for value in new:
        known, nth = places[value], seen[value]
        seen[value] += 1
        yield known[nth] if nth < len(known) else known[0] if known and reuse else -1


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("twins", [0, 0.03, 0.6])
def test_long_arrays_pair_as_a_dictionary_would(twins, reuse, monkeypatch):
    monkeypatch.setattr(hashes, "_BLOCK", 64)
    random = np.random.default_rng(0)
    for _ in range(20):
        pool = random.integers(0, 2**64, 1_500, np.uint64)
        # Some are equal to another, and some differ from it only in their lowest bits.
        some = random.random(len(pool)) < twins
        pool[some] = random.choice(pool, some.sum()) ^ random.integers(0, 2, some.sum(), np.uint64)
        old, new = (random.permutation(pool)[: random.integers(65, 1_500)] for _ in range(2))
        expected = plainly_paired(old.tolist(), new.tolist(), reuse)
        assert hashes.paired(old, new, reuse).tolist() == list(expected)
