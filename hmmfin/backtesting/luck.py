"""Whether the best of many rules is better than luck would make it. Both tests take returns in excess of cash."""

import numpy as np
from scipy import special

from hmmfin.backtesting.performance import chunk_sums

_MOST_CHUNKS = 250


def superiority_p(rules: np.ndarray, benchmark: np.ndarray) -> float:
    """Hansen's consistent p-value that no rule (columns) has a higher Sharpe ratio than the benchmark.

    The test compares means, so each rule is first scaled to the benchmark's volatility.
    """
    from arch.bootstrap import SPA

    deviations = rules.std(axis=0)
    gains = rules * benchmark.std() / np.where(deviations > 1e-12, deviations, np.inf) - benchmark[:, None]
    gains = chunk_sums(gains, _MOST_CHUNKS)
    gains = gains[:, gains.std(axis=0) > 1e-9 * benchmark.std()]  # A rule that is the benchmark cannot beat it.
    if not gains.size:
        return 1.0
    test = SPA(np.zeros(len(gains)), -gains, block_size=2, reps=1000, seed=0)
    test.compute()
    return float(test.pvalues["consistent"])


def deflated_sharpe(rules: np.ndarray) -> float:
    """The probability that the best rule's Sharpe ratio is above the best that as many worthless rules would show."""
    rules = rules[:, rules.std(axis=0) > 1e-12]
    n_bars, n_rules = rules.shape
    if not n_rules:
        return 0.0  # Every rule stayed in cash.
    ratios = rules.mean(axis=0) / rules.std(axis=0, ddof=1)
    best, luckiest = ratios.argmax(), 0.0
    if n_rules > 1:
        quantiles = special.ndtri([1 - 1 / n_rules, 1 - 1 / (n_rules * np.e)])
        luckiest = ratios.std(ddof=1) * (quantiles @ [1 - np.euler_gamma, np.euler_gamma])
    standard = (rules[:, best] - rules[:, best].mean()) / rules[:, best].std()
    skewness, kurtosis = (standard**3).mean(), (standard**4).mean()
    variance = (1 - skewness * ratios[best] + (kurtosis - 1) / 4 * ratios[best] ** 2) / (n_bars - 1)
    return float(special.ndtr((ratios[best] - luckiest) / np.sqrt(variance)))
