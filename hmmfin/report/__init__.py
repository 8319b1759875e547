"""Pages worth sending: one HTML file each, which works offline, reads on a phone and prints."""

from hmmfin.report.contents import write_backtest, write_report

__all__ = ["write_backtest", "write_report"]
