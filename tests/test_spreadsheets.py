import csv
import io

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from hmmfin.spreadsheets import as_csv


@given(st.text(alphabet='=+-@ \t\r\n;,"aé1', min_size=1))
def test_no_name_is_a_formula_in_csv(name):
    text = as_csv(pd.DataFrame({name: [-1.5], "word": [name]}, pd.Index([name], name="ticker")))
    heading, row = csv.reader(io.StringIO(text, newline=""))
    assert row[1] == "-1.5"
    for cell in (heading[1], row[0], row[2]):
        assert not cell.lstrip().startswith(tuple("=+-@"))
        assert cell.replace("'", "").split() == name.split()
