"""A fitted model's tables."""

import numpy as np
import pandas as pd

from hmmfin.model.inference import Inference


class Analysis(Inference):
    def summary(self) -> pd.DataFrame:
        """A row for each regime: return, volatility, expected duration and share of time."""
        with np.errstate(divide="ignore"):
            duration = 1 / (1 - self.transmat_.diagonal())
        columns = {"return": self.means_[:, 0], "volatility": self.covars_[:, 0, 0] ** 0.5, "duration": duration}
        return pd.DataFrame(columns | {"share": self._fit.share}, self._fit.columns)
