import sys
import time

from hmmfin.progress import announce, progress


def test_a_notebook_gets_plain_text_that_is_not_an_error(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    announce("compiling")
    for _ in progress(range(2), "Refitting"):
        time.sleep(0.55)
    printed = capsys.readouterr()
    assert printed.out.startswith("compiling\n")
    assert "Refitting: 100%" in printed.out
    assert printed.err == ""


def test_a_pipe_gets_nothing(monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    announce("compiling")
    assert list(progress(range(3), "Refitting")) == [0, 1, 2]
    assert capsys.readouterr() == ("", "")
