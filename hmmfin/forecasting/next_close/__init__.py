"""Two published forecasts of the next close: likelihood matching, and its fusion with a neural transform."""
