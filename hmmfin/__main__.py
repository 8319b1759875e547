"""The program `hmmfin`, or `python -m hmmfin`."""

import gc

from hmmfin.cli import main


def run() -> None:
    """The libraries load half a million lasting objects, which the collector would walk again and again."""
    gc.set_threshold(50_000)
    try:
        main(prog_name="hmmfin")
    finally:
        gc.freeze()  # and once more at exit


if __name__ == "__main__":
    run()
