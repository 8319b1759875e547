"""Held-out effect of sequence weights on lopsided baskets of stocks: `python benchmarks/weighting.py`."""

import warnings

import numpy as np
import pandas as pd
from common import reference, show
from scipy import stats

import hmmfin as hf

CROWDS = {
    "banks": "JPM BAC C WFC USB PNC STI KEY",
    "utilities": "DUK SO D AEP XEL ED WEC DTE",
    "oil": "XOM CVX COP OXY APA DVN EOG MRO",
    "property": "AVB EQR ESS UDR AIV SPG BXP KIM",
    "chips": "TXN ADI MCHP XLNX KLAC LRCX NVDA INTC",
    "insurers": "MET PRU LNC PFG UNM AMP AFL HIG",
}
N_OTHERS, DRAWS, TRAINING_DAYS, N_STATES = 4, 5, 750, 2


def scaled_returns():
    """Log returns over their training deviation, for stocks with every close and no move that may be a bad split."""
    closes = pd.read_csv(reference("market/panel_sp500_close.csv"), index_col=0, parse_dates=True)
    returns = np.log(closes).diff()[1:].dropna(axis=1)
    returns = returns.loc[:, returns.abs().max() < 0.4]
    return returns / returns[:TRAINING_DAYS].std()


def held_out(model, returns):
    """Each stock's mean log score on the days after training, filtering on from the training days."""
    whole, early = (model.score_sequences(list(part.to_numpy().T)) for part in (returns, returns[:TRAINING_DAYS]))
    return pd.Series((whole - early) / (len(returns) - TRAINING_DAYS), returns.columns)


def held_out_margins(model, returns):
    """The same for a multivariate model: each stock's own density, under the regime that the basket predicts."""
    ahead = (model.predict_proba(returns).to_numpy() @ model.transmat_)[TRAINING_DAYS - 1 : -1]
    scales = np.sqrt(model.covars_.diagonal(0, 1, 2) * (model.dof_ - 2) / model.dof_)
    densities = stats.t.pdf(returns[TRAINING_DAYS:].to_numpy()[:, None], model.dof_, model.means_, scales)
    return pd.Series(np.log(np.einsum("ti,tik->tk", ahead, densities)).mean(axis=0), returns.columns)


def compare(returns, crowd, others):
    basket, groups = crowd + others, [0] * len(crowd) + list(range(1, 1 + len(others)))
    training = returns[basket][:TRAINING_DAYS]
    weightings = {
        "independent": {},
        "correlation": {"weighting": "correlation"},
        "1 / group size": {"weighting": 1 / np.bincount(groups)[groups]},
        "grouped": {"weighting": "grouped", "groups": groups},
        "uniform": {"weighting": "uniform"},
    }
    # Unchanged closes are read as small returns, so that every model here gives a plain density.
    found = {}
    for name, options in {**weightings, "no regimes": {}}.items():
        model = hf.RegimeHMM(N_STATES if name in weightings else 1, point_mass=False)
        model.fit(dict(training.items()), **options)
        found[name] = held_out(model, returns), model.effective_sequences_
    found["common regime"] = (
        held_out_margins(hf.RegimeHMM(N_STATES, point_mass=False).fit(training), returns[basket]),
        np.nan,
    )
    for name, (scores, effective) in found.items():
        gains = 1000 * (scores - found["independent"][0])
        parts = {"crowd": gains[crowd].mean(), "others": gains[others].mean(), "market": gains.drop(basket).mean()}
        yield {"model": name, "effective": effective, **parts}


def joint_gain(returns):
    """What a common regime adds to one multivariate Student-t, in millinats per stock and held-out day."""
    training = returns[:TRAINING_DAYS]
    fits = [hf.RegimeHMM(n, point_mass=False).fit(training) for n in (1, N_STATES)]
    single, switching = (fit.score(returns) - fit.score(training) for fit in fits)
    return 1000 * (switching - single) / returns[TRAINING_DAYS:].size


def main():
    warnings.filterwarnings("ignore", "The weights have collapsed")
    returns, rng, rows, joint = scaled_returns(), np.random.default_rng(0), [], []
    outside = returns.columns.difference(" ".join(CROWDS.values()).split())
    for sector, tickers in CROWDS.items():
        for _ in range(DRAWS):
            crowd, others = tickers.split(), rng.choice(outside, N_OTHERS, replace=False).tolist()
            rows += [{"sector": sector, **row} for row in compare(returns, crowd, others)]
            joint.append(joint_gain(returns[crowd + others]))
    table = pd.DataFrame(rows)
    summary = table.groupby("model", sort=False).agg(
        **{name: (name, "mean") for name in ("effective", "crowd", "others", "market")},
        market_wins=("market", lambda gains: (gains > 0).sum()),
    )
    days = f"{TRAINING_DAYS} training and {len(returns) - TRAINING_DAYS} held-out days"
    show(
        f"Millinats a day over independent weights; {len(joint)} baskets, {returns.shape[1]} stocks, {days}",
        summary.reset_index(),
    )
    by_sector = table[table["model"] == "correlation"].groupby("sector", sort=False).mean(numeric_only=True)
    show("Correlation weights, by crowd", by_sector.reset_index())
    show("Joint density: a common regime over none", [{"gain": np.mean(joint), "wins": np.sum(np.array(joint) > 0)}])


if __name__ == "__main__":
    main()
