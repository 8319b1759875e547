"""Published fits reproduced, standard errors beside statsmodels', and the coverage of the intervals."""

import json
import warnings

import numpy as np
import pandas as pd
from common import reference, show
from hmmlearn.hmm import GaussianHMM
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import hmmfin as hf

SAMPLES, ROWS = 300, 2520
RESULTS = json.loads(reference("published/reference_results.json").read_text())


def table(name):
    return pd.read_csv(reference(f"published/{name}.csv"), index_col=0)


def likelihoods():
    rate, counts = table("stata_fedfunds")["fedfunds"], table("earthquakes")["count"]
    cases = [("federal funds", rate, hf.RegimeHMM(2, emission="gaussian", covariance="tied"))]
    cases += [("earthquakes", counts, hf.RegimeHMM(n, emission="poisson")) for n in (2, 3)]
    quakes = RESULTS["earthquakes.csv"]["neg_loglik_stationary"]
    rows = []
    for (name, data, model), known in zip(cases, (RESULTS["stata_fedfunds.csv"]["loglik"], -quakes["2"], -quakes["3"])):
        found = model.fit(data).score(data)
        scores = {"published": f"{known:.3f}", "hmmfin": f"{found:.3f}", "gap": known - found}
        rows.append({"data": name, "states": model.n_states} | scores)
    show("Log-likelihoods with a stationary start", rows)


def probabilities():
    data, known, given = table("stata_fedfunds"), RESULTS["stata_fedfunds.csv"], GaussianHMM(2, covariance_type="tied")
    stay, back = known["p00"], known["p10"]
    given.transmat_, given.startprob_ = (
        [[stay, 1 - stay], [back, 1 - back]],
        np.array([back, 1 - stay]) / (1 - stay + back),
    )
    given.means_, given.covars_ = np.c_[known["means"]], [[known["sigma"] ** 2]]
    model, rows = hf.RegimeHMM.from_hmmlearn(given), []
    for name, method in (("filtered", model.predict_proba), ("smoothed", model.smooth)):
        gaps = method(data["fedfunds"])["state 0"] - data[f"stata_{name}_p_low"]
        rows.append({"probabilities": name, "largest gap": gaps.abs().max()})
    show("Federal funds at Stata's parameters", rows)


def recessions():
    data = table("hamilton1989_gnp")
    growth, nber, rows = data["gnp_growth"], data["nber_recession"][4:] == 1, []
    calls = {"never a recession": nber & False, "growth below zero": growth[4:] < 0}
    calls["Hamilton's AR(4), smoothed"] = data["eviews_ar4_smoothed_p_expansion"][4:] < 0.5
    for order in (0, 1, 2, 4):
        model = hf.RegimeHMM(2, emission="gaussian", covariance="tied", ar_order=order).fit(growth)
        calls[f"ar_order={order}, smoothed"] = model.smooth(growth)["low"][4:] > 0.5
    for name, called in calls.items():
        counts = {"recession quarters found": (called & nber).sum(), "false alarms": (called & ~nber).sum()}
        rows.append({"call": name} | counts | {"agreement": (called == nber).mean()})
    show(f"GNP growth beside NBER's {nber.sum()} recession quarters of {len(nber)}", rows)


def standard_errors():
    market, stock = (100 * hf.log_returns(hf.sample_prices(name))[-ROWS:] for name in ("sp500", "nasdaq"))
    ours = hf.RegimeHMM(2, emission="gaussian").fit(stock, exog=market.rename("sp500")).parameters()
    theirs = MarkovRegression(stock.to_numpy(), 2, exog=market.to_numpy(), switching_variance=True).fit()
    rows = []
    for name, k in zip(("calm", "turbulent"), np.argsort(theirs.params[6:])):
        errors = {"move to " + name: theirs.bse[k], "intercept": theirs.bse[2 + k], "slope on sp500": theirs.bse[4 + k]}
        errors["volatility"] = theirs.bse[6 + k] / 2 / theirs.params[6 + k] ** 0.5
        for parameter, error in errors.items():
            found = ours.loc[(name, parameter), "std_error"]
            rows.append({"regime": name, "parameter": parameter, "statsmodels": error, "hmmfin": found})
    show("Standard errors, NASDAQ on the S&P 500", rows)


def coverage():
    """The truth is a fit to real data; each sample drawn from it is fitted afresh."""
    market, stock = (hf.log_returns(hf.sample_prices(name))[-ROWS:] for name in ("sp500", "nasdaq"))
    cases = {
        "Student-t": ({}, market, {}),
        "Gaussian, with a slope and a lag": ({"emission": "gaussian", "ar_order": 1}, stock, {"exog": market.values}),
        "Gaussian, driven": ({"emission": "gaussian"}, market, {"transition_exog": market.shift(1).fillna(0).values}),
        "Poisson": ({"emission": "poisson"}, table("earthquakes")["count"], {}),
    }
    rows = []
    for name, (settings, data, inputs) in cases.items():
        source = hf.RegimeHMM(2, **settings).fit(data.to_numpy(), **inputs)
        # Driven moves' averages describe the rows at hand and are no parameters, so they have no fixed truth.
        skipped = "start|duration|move" if "transition_exog" in inputs else "start"
        truth, inside = source.parameters()["estimate"], []
        truth = truth[~truth.index.get_level_values("parameter").str.match(skipped)]
        for seed in range(SAMPLES):
            found = hf.RegimeHMM(2, **settings).fit(source.sample(ROWS, seed, **inputs)[0], **inputs).parameters()
            inside.append(truth.between(*(found[end].reindex(truth.index) for end in ("low", "high"))))
        rates = pd.concat(inside, axis=1).mean(axis=1)
        spread = {"mean": rates.mean(), "lowest": rates.min(), "highest": rates.max()}
        rows.append({"model": name, "quantities": len(rates)} | spread | {"lowest for": ", ".join(rates.idxmin())})
    show(f"Coverage of 95% intervals in {SAMPLES} samples of {ROWS:,} rows; a missing interval counts as a miss", rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Column 'fedfunds'", hf.DataWarning)  # it is a level on purpose
    for part in (likelihoods, probabilities, recessions, standard_errors, coverage):
        part()
