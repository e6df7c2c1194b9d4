"""Seeded damage to a file, and what a reader may make of it."""

import random
import time
import tracemalloc
import warnings

import feedline as fl

_LENGTHS = [b"\xff" * 8, b"\xff\xff\xff\x7f", b"\x7f\xff\xff\xff", bytes(8), b"9" * 12, b"-1", b"[", b'"', b"null"]


def mutations(data, count, places=None):
    """Copies that are cut, or have a bit, a byte or a length changed. `places` narrows where."""
    rng = random.Random(len(data))
    for _ in range(count):
        at = rng.choice(places or range(len(data)))
        patch = rng.choice([bytes([data[at] ^ 1 << rng.randrange(8)]), rng.randbytes(1), rng.choice(_LENGTHS)])
        yield data[:at] if rng.random() < 0.1 else data[:at] + patch + data[at + len(patch) :]


def check_mutations(path, read, count=120, places=None, names=None):
    """Each damaged copy is read, or refused by one of `names`, and neither takes long or much memory."""
    original, refused = path.read_bytes(), 0
    read()
    tracemalloc.start()
    try:
        for number, data in enumerate(mutations(original, count, places)):
            path.write_bytes(data)
            start = time.thread_time()
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", fl.FeedlineWarning)
                    read()
            except (fl.DataError, ValueError) as error:
                assert any(name in str(error) for name in names or [path.name]), f"mutation {number}: {error!r}"
                refused += 1
            assert time.thread_time() - start < 5, f"mutation {number}"
            assert tracemalloc.get_traced_memory()[1] < 2**26, f"mutation {number}"
    finally:
        tracemalloc.stop()
        path.write_bytes(original)
    assert refused, "no damage was noticed"
