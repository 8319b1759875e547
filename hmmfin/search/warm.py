"""The one rule for warm starts: a refit continues from the last fit only if it is a fit of the same model."""

from typing import Any

# These say how hard to look, not what to look for.
_EFFORT = {"warm_start", "search", "generations", "max_iter", "tol", "random_state"}


class WarmStart:
    """A mixin for an estimator with a `warm_start` setting.

    `context` is whatever else the two fits must share, such as the names of the columns.
    """

    warm_start: bool

    def _keep_for_refit(self, state: Any, *context: object) -> None:
        """At the end of a fit: leave `state` for the next one."""
        self._last_fit = self._purpose(context), state

    def _resumed(self, *context: object) -> Any:
        """At the start of a fit: what the last one left, or None if this one begins afresh."""
        purpose, state = getattr(self, "_last_fit", (None, None))
        return state if self.warm_start and purpose == self._purpose(context) else None

    def _purpose(self, context: tuple[object, ...]) -> str:
        settings = {name: value for name, value in vars(self).items() if "_" not in (name[0], name[-1])}
        return repr([(name, settings[name]) for name in sorted(settings.keys() - _EFFORT)]) + repr(context)
