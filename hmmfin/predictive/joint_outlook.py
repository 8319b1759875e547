"""What a hidden chain, moving correlations and each asset's volatility imply for the bars after each of many dates."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfin.engine.student_t import unit_variance
from hmmfin.errors import DataError
from hmmfin.predictive import tails
from hmmfin.predictive.joint_mixture import JointMixture, Parts, growth_by_asset
from hmmfin.predictive.mixture import Mixture, PathMixture
from hmmfin.predictive.outlook import PATHS_A_DATE, Draw, Feedback, Outlook, Simulator


class Roots(NamedTuple):
    """Square roots of correlation matrices: at each date, and where they come to rest, keeping `persistence` a bar."""

    latest: np.ndarray
    resting: np.ndarray
    persistence: float

    def ahead(self, step: int) -> np.ndarray:
        blend = self.resting + self.persistence**step * (self.latest - self.resting)
        return blend / np.linalg.norm(blend, axis=2, keepdims=True)


class JointDraw(NamedTuple):
    """One simulated bar. The assets' arrays are of shape (dates, paths, assets)."""

    states: np.ndarray
    roots: np.ndarray
    volatilities: np.ndarray
    means: np.ndarray
    returns: np.ndarray


@dataclass(frozen=True)
class JointOutlook:
    """A Markov chain of uncorrelated shocks, which `roots` correlate and each asset's feedback turns into returns.

    Attributes
    ----------
    chain : Outlook
        Its probabilities, transitions, degrees of freedom and names.
    locations, scatters : ndarray
        Of each state's shocks, as in `JointMixture`.
    roots : Roots
    feedbacks : sequence of Feedback
        One for each asset.
    record : Record, optional
        Past forecasts and outcomes, by which each portfolio's tail is corrected. The figures of the basket as a whole
        have the correction of equal weights.
    """

    chain: Outlook
    locations: np.ndarray
    scatters: np.ndarray
    roots: Roots
    feedbacks: Sequence[Feedback]
    record: tails.Record | None = None

    def portfolio(self, weights: np.ndarray) -> Simulator:
        """The log return of a portfolio that goes back to its `weights` at every close."""
        view = self.of_portfolio(weights)
        if weights.tolist() != [1]:
            return view
        joint = view.joint
        alone = {"locations": joint.locations[..., 0], "scales": np.sqrt(joint.scatters[:, 0, 0])}
        return replace(joint.chain, **alone, feedback=joint.feedbacks[0])

    def of_portfolio(self, weights: np.ndarray) -> "PortfolioOutlook":
        """The same, with each asset's part in it."""
        if not weights.any():
            raise DataError("Every weight is zero, so the portfolio holds nothing.")
        return PortfolioOutlook(self._corrected(weights), weights)

    def reordered(self, order: np.ndarray) -> "JointOutlook":
        """With the assets in another order. The shocks keep theirs, and so the same random numbers."""
        roots = Roots(self.roots.latest[:, order], self.roots.resting[order], self.roots.persistence)
        record = self.record and self.record.reordered(order)
        return replace(self, roots=roots, feedbacks=[self.feedbacks[asset] for asset in order], record=record)

    def logpdf(self, returns: np.ndarray) -> np.ndarray:
        """The log density of each date's next log returns (dates, assets)."""
        return self.whole.next_bar.logpdf(returns)

    def mean(self) -> np.ndarray:
        """The next bar's expected log returns (dates, assets)."""
        return self.whole.next_bar.mean()

    def covariance(self) -> np.ndarray:
        """The covariance of the next bar's log returns (dates, assets, assets)."""
        return self.whole.next_bar.covariance()

    @cached_property
    def whole(self) -> "JointOutlook":
        """With its tail corrected for equal weights."""
        return self._corrected(np.full(len(self.feedbacks), 1 / len(self.feedbacks)))

    @cached_property
    def next_bar(self) -> JointMixture:
        """The next bar's distribution, without any correction that is still to be made."""
        probabilities = self.chain.probabilities
        centres, volatilities = _placed(self.feedbacks, np.zeros((len(probabilities), 1), dtype=int))
        loadings = volatilities[:, 0, :, None] * self.roots.latest
        return JointMixture(probabilities, centres[:, 0], loadings, self.locations, self.scatters, self.chain.df)

    def walk(self, horizon: int, n_paths: int, seed: int) -> Iterator[JointDraw]:
        """Simulate bar by bar. Each asset's volatility follows its own path, and correlations their expected one."""
        feedbacks, rng = self.feedbacks, np.random.default_rng(seed)
        locations = np.broadcast_to(self.locations, (*self.chain.probabilities.shape, len(feedbacks)))
        dates = np.arange(len(locations))[:, None]
        for step, draw in enumerate(self.chain.draws(horizon, n_paths, seed)):
            roots = self.roots.ahead(step)
            centres, volatilities = _placed(feedbacks, draw.states)
            means = centres + volatilities * (locations @ roots.swapaxes(1, 2))[dates, draw.states]
            returns = means + volatilities * (self._shocks(draw, rng) @ roots.swapaxes(1, 2))
            yield JointDraw(draw.states.copy(), roots, volatilities, means, returns)
            if step + 1 < horizon:
                feedbacks = [one.after(draw.states, returns[..., asset]) for asset, one in enumerate(feedbacks)]

    def moments(self, horizon: int, n_paths: int) -> tuple[np.ndarray, np.ndarray]:
        """From the last date, the mean and covariance of the log returns summed over `horizon` bars."""
        if horizon == 1:
            return self.next_bar.mean()[-1], self.next_bar.covariance()[-1]
        totals = np.zeros(())
        for bar in self.walk(horizon, n_paths, 0):
            centres, totals = totals + bar.means[-1], totals + bar.returns[-1]
        # The last bar is not drawn but kept as a density, as in a portfolio's distribution.
        covariance = np.atleast_2d(np.cov(centres.T, bias=True))
        for state, scatter in enumerate(self.scatters * unit_variance(self.chain.df)[:, None, None]):
            volatilities = bar.volatilities[-1, bar.states[-1] == state]
            covariance += volatilities.T @ volatilities * (bar.roots[-1] @ scatter @ bar.roots[-1].T) / n_paths
        return centres.mean(axis=0), covariance

    def _shocks(self, draw: Draw, rng: np.random.Generator) -> np.ndarray:
        """Centred shocks. The chain's evenly spread noise moves their sum; the rest is drawn given that."""
        (along, across), df = self._factors, self.chain.df
        n_paths, n_assets = draw.states.shape[1], along.shape[1]
        normals = rng.standard_normal((n_paths, n_assets))
        rest = (normals - normals.mean(axis=0)) @ across
        # Given one of its coordinates, the rest of a Student-t has a degree of freedom more, and a wider scale.
        df = np.minimum(df, 1e12)
        precisions = rng.chisquare(df[:, None] + 1, (len(df), n_paths))
        paths = np.arange(n_paths)
        widths = np.sqrt((df[draw.states] + draw.noise**2) / precisions[draw.states, paths])
        return along[draw.states] * draw.noise[..., None] + rest[draw.states, paths] * widths[..., None]

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each state's shocks when their sum moves by one scale, and a root of the scatter that this leaves."""
        along = self.scatters.sum(axis=2) / np.sqrt(self.scatters.sum(axis=(1, 2)))[:, None]
        return along, matrix_power(self.scatters - along[:, :, None] * along[:, None], 0.5)

    def _corrected(self, weights: np.ndarray) -> "JointOutlook":
        """With a state for the tail of this portfolio, which any bar may fall into. The mean stays as it was."""
        if self.record is None:
            return self
        chain, (n_dates, n_states) = self.chain, self.chain.probabilities.shape
        chance = self.record.tail_weights(weights, n_dates)[:, None]
        probabilities = np.hstack([(1 - chance) * chain.probabilities, chance])
        transitions = np.empty((n_dates, 1, n_states + 1, n_states + 1))
        transitions[:, 0, :-1, :-1] = (1 - chance[..., None]) * chain.transitions[:, 0]
        transitions[:, 0, :-1, -1], transitions[:, 0, -1] = chance, probabilities

        scatter, exposures = self.record.spread, self.next_bar.exposures(weights)
        pull = np.einsum("ab,db->da", scatter, exposures)
        loss = -tails.DISTANCE * pull / np.sqrt((pull * exposures).sum(axis=1, keepdims=True))
        centre = (chain.probabilities[..., None] * self.locations).sum(axis=1)
        locations = np.hstack([self.locations - (chance / (1 - chance) * loss)[:, None], (centre + loss)[:, None]])

        unused, df = np.zeros(n_states + 1), np.append(chain.df, tails.DF)
        chain = Outlook(probabilities, transitions, unused, unused, df, None, (*chain.regimes, "tail"))
        return JointOutlook(chain, locations, np.vstack([self.scatters, scatter[None]]), self.roots, self.feedbacks)


@dataclass(frozen=True)
class PortfolioOutlook:
    """A portfolio's view of a `JointOutlook`, with the methods of an `Outlook`."""

    joint: JointOutlook
    weights: np.ndarray

    def regime_probabilities(self, horizon: int) -> pd.DataFrame:
        return self.joint.chain.regime_probabilities(horizon)

    def distribution(self, horizon: int = 1, n_paths: int = PATHS_A_DATE, seed: int = 0) -> Mixture:
        return self.parts(horizon, n_paths, seed).distribution

    def simulate(self, horizon: int, n_paths: int, seed: int = 0) -> Iterator[tuple[Mixture, np.ndarray]]:
        for step, (bar, totals) in enumerate(self._walk(horizon, n_paths, seed)):
            yield (self._cumulative(bar, totals).distribution if step else self.distribution()), totals.sum(axis=2)

    def parts(self, horizon: int, n_paths: int, seed: int = 0) -> Parts:
        """The distribution over `horizon` bars, split by asset."""
        if horizon == 1:
            return self.joint.next_bar.portfolio(self.weights)
        return self._cumulative(*deque(self._walk(horizon, n_paths, seed), maxlen=1)[0])

    def _walk(self, horizon: int, n_paths: int, seed: int) -> Iterator[tuple[JointDraw, np.ndarray]]:
        totals = np.zeros(())
        for bar in self.joint.walk(horizon, n_paths, seed):
            totals = totals + growth_by_asset(bar.returns, self.weights)
            yield bar, totals

    def _cumulative(self, bar: JointDraw, totals: np.ndarray) -> Parts:
        """The linear part of the newest bar's surprise is taken back out, and kept as a density."""
        stakes = self.weights * bar.volatilities
        pulls = stakes @ bar.roots
        for state, scatter in enumerate(self.joint.scatters):
            pulls[bar.states == state] @= scatter
        squares = stakes * (pulls @ bar.roots.swapaxes(1, 2))
        scale = np.sqrt(squares.sum(axis=2))
        locations = totals - self.weights * (bar.returns - bar.means)
        distribution = PathMixture(locations.sum(axis=2), scale, bar.states, self.joint.chain.df)
        return Parts(distribution, locations, squares / scale[..., None])


def matrix_power(matrices: np.ndarray, power: float, floor: float = 0.0) -> np.ndarray:
    """A power of symmetric matrices (last two axes), with no eigenvalue taken to be below `floor`."""
    values, vectors = np.linalg.eigh(matrices)
    return vectors * np.maximum(values, floor)[..., None, :] ** power @ vectors.swapaxes(-1, -2)


def _placed(feedbacks: Sequence[Feedback], states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each asset's centre and volatility (dates, paths, assets)."""
    zeros, ones = np.zeros(states.shape), np.ones(states.shape)
    centres, volatilities = zip(*(feedback.adjust(states, zeros, ones) for feedback in feedbacks))
    return np.stack(centres, axis=-1), np.stack(volatilities, axis=-1)
