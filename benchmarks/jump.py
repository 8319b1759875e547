"""`JumpModel` beside the jumpmodels package, on one core: objectives, times and real-time states."""

import warnings

import numpy as np
import pandas as pd
from common import show, timed
from jumpmodels.jump import JumpModel as Peer
from threadpoolctl import threadpool_limits

import hmmfin as hf

CASES = [("sp500", 2, 50), ("sp500", 2, 15), ("sp500", 3, 50), ("nasdaq", 2, 50), ("aapl", 2, 50), ("ibm", 4, 30)]


def features(name):
    """Shu, Yu and Mulvey's: the downside deviation and two Sortino ratios, standardised and clipped."""
    returns = hf.log_returns(hf.sample_prices(name))
    downside = {days: (returns.clip(upper=0) ** 2).ewm(halflife=days).mean() ** 0.5 for days in (10, 20, 60)}
    sortino = {days: returns.ewm(halflife=days).mean() / downside[days] for days in (20, 60)}
    table = pd.DataFrame({10: downside[10], **sortino})[60:]
    return ((table - table.mean()) / table.std()).clip(-3, 3).to_numpy()


def compare(name, n_states, penalty):
    X = features(name)
    seconds, model = timed(lambda: hf.JumpModel(n_states, penalty).fit(X), 3)
    theirs, peer = timed(lambda: Peer(n_states, penalty, random_state=0).fit(X, sort_by=None), 3)
    excess, peer.centers_ = model.objective_ - peer.val_, model.centers_
    return {
        "market": name,
        "states": n_states,
        "penalty": penalty,
        "ms": 1e3 * seconds,
        "x sooner": theirs / seconds,
        "objective less jumpmodels'": round(excess, 6),
        "equal real-time states": np.mean(peer.predict_online(X) == model.predict(X)),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", hf.DataWarning)
    with threadpool_limits(1):
        show("Against jumpmodels' default of ten starts", [compare(*case) for case in CASES])
