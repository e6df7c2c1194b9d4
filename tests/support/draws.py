"""Looking at what a random operator does over many samples."""

import numpy as np

from feedline.core.rng import Rng


def outcomes(operator, *values, count=1000):
    return [operator.compute(*values, rng=Rng(key)) for key in range(count)]


def assert_share(flags, expected):
    """Within four standard errors."""
    flags = np.asarray(list(flags), float)
    assert abs(flags.mean() - expected) <= 4 * np.sqrt(expected * (1 - expected) / len(flags)), flags.mean()


def assert_follows(values, other):
    """Kolmogorov and Smirnov's test, against a SciPy distribution or another sample."""
    from scipy import stats

    assert stats.kstest(np.asarray(values, float), getattr(other, "cdf", other)).pvalue > 1e-4
