"""Published fits reproduced, standard errors beside statsmodels', and the coverage of the intervals."""

import json

import numpy as np
import pandas as pd
from common import reference, show, timed
from hmmlearn.hmm import GaussianHMM
from statsmodels.tsa.regime_switching.markov_autoregression import MarkovAutoregression
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import hmmfin as hf

SAMPLES, ROWS = 300, 2520
LEVEL_MODELS = {"default": {}, "two regimes": {"n_states": 2}, "with a lag": {"n_states": 2, "ar_order": 1}}
HAMILTON = {"emission": "gaussian", "covariance": "tied", "ar_order": 4, "ar_form": "mean-adjusted"}
RESULTS = json.loads(reference("published/reference_results.json").read_text())


def table(name):
    return pd.read_csv(reference(f"published/{name}.csv"), index_col=0)


def likelihoods():
    rate, counts = table("stata_fedfunds")["fedfunds"], table("earthquakes")["count"]
    cases = [("federal funds", rate, hf.RegimeHMM(2, emission="gaussian", covariance="tied", values="levels"))]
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


def hamilton():
    """Each library at its default search, without standard errors; the best of five runs for both."""
    data, known = table("hamilton1989_gnp"), RESULTS["hamilton1989_gnp.csv"]["eviews_ar4"]
    growth, peer = data["gnp_growth"], MarkovAutoregression(data["gnp_growth"].to_numpy(), 2, 4, switching_ar=False)
    ours, model = timed(lambda: hf.RegimeHMM(2, **HAMILTON).fit(growth), 5)
    theirs, _ = timed(lambda: peer.fit(return_params=True), 5)
    names = ["log-likelihood", "low mean", "high mean", *(f"lag {k}" for k in range(1, 5))]
    published = [known["loglik"], *known["means"], *known["ar"]]
    found = [model.score(growth), *model.means_[:, 0], *model.coef_[0, :, 0]]
    rows = [{"": name, "published": f"{a:.4f}", "hmmfin": f"{b:.4f}"} for name, a, b in zip(names, published, found)]
    show("Hamilton's model of GNP growth", rows)
    views = {"filtered": model.predict_proba(growth), "smoothed": model.smooth(growth)}
    gaps = {name: (one["high"] - data[f"eviews_ar4_{name}_p_expansion"]).abs().max() for name, one in views.items()}
    show("The largest gap from EViews' probabilities", [gaps])
    scores = [hf.RegimeHMM(2, random_state=seed, **HAMILTON).fit(growth).score(growth) for seed in range(20)]
    reached = np.isclose(scores, known["loglik"], rtol=0, atol=1e-3).sum()
    times = {"hmmfin": ours, "statsmodels": theirs, "ratio": theirs / ours}
    show("Seconds", [times | {"seeds of 20 that reach it": reached}])


def level_forecasts():
    """Fitted on the first half, and judged one row ahead on the second."""
    bills = pd.read_csv(reference("market/tbill_3m.csv"), index_col=0, parse_dates=True)["Rate"].resample("ME").last()
    rows = []
    for name, series in (("GNP growth", table("hamilton1989_gnp")["gnp_growth"]), ("bill rate, monthly", bills)):
        values, half = series.to_numpy(), len(series) // 2
        forecasts = {"last value": values[half - 1 : -1], "training mean": values[:half].mean()}
        for label, settings in LEVEL_MODELS.items():
            model = hf.RegimeHMM(values="levels", point_mass=False, **settings).fit(values[:half])
            forecasts[label] = [model.forecast(values[:row]).mean for row in range(half, len(values))]
        errors = {label: np.mean((values[half:] - one) ** 2) ** 0.5 for label, one in forecasts.items()}
        rows.append({"series": name} | errors)
    show("Root mean squared error of Student-t regimes", rows)


def recessions():
    data = table("hamilton1989_gnp")
    growth, nber, rows = data["gnp_growth"], data["nber_recession"][4:] == 1, []
    calls = {"never a recession": nber & False, "growth below zero": growth[4:] < 0}
    model = hf.RegimeHMM(2, **HAMILTON).fit(growth)
    calls["Hamilton's model, smoothed"] = model.smooth(growth)["low"][4:] > 0.5
    calls["Hamilton's model, filtered"] = model.predict_proba(growth)["low"][4:] > 0.5
    for order in (0, 4):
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
    for part in (likelihoods, probabilities, hamilton, recessions, level_forecasts, standard_errors, coverage):
        part()
