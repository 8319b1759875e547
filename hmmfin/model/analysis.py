"""A fitted model's tables."""

import os
from typing import Any

import numpy as np
import pandas as pd

from hmmfin.model.inference import Inference
from hmmfin.model.uncertainty import Evidence


class Analysis(Inference):
    def summary(self) -> pd.DataFrame:
        """A row for each regime: return, volatility, expected duration and share of time."""
        with np.errstate(divide="ignore"):
            duration = 1 / (1 - self.transmat_.diagonal())
        columns = {"return": self.means_[:, 0], "volatility": self.covars_[:, 0, 0] ** 0.5, "duration": duration}
        return pd.DataFrame(columns | {"share": self._fit.share}, self._fit.columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        from hmmfin.model import files

        files.write(path, "RegimeHMM", files.model_to_dict(self))

    def _evidence(self) -> Evidence | None:
        data = getattr(self, "_training", None)
        source, evidence = getattr(self, "_gathered", (None, None))
        if data is not source:
            evidence = Evidence.gather(self._fit, data, getattr(self, "_dates", None))
            self._gathered = data, evidence
        return evidence
