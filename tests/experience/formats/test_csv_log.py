import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.experience.formats import csv_log
from tests import logs

HEADER = "observation_0,action,behaviour_probability,reward,next_observation_0,terminated,truncated"
TEXT = (
    f"{HEADER}\n0.25,1,0.125,-1250.5,1e-06,0,0\n1e-06,0,1,1.234,-0.5,1,0\n0.5,2,0.5,1200,0.75,0,1\n"
)
VALUES = [
    [0.25, 1, 0.125, -1250.5, 1e-6, 0, 0],
    [1e-6, 0, 1, 1.234, -0.5, 1, 0],
    [0.5, 2, 0.5, 1200, 0.75, 0, 1],
]


def read(text, encoding="utf-8", name="log.csv"):
    Path(name).write_bytes(text.encode(encoding))
    return logs.frame(logs.read(name)).to_numpy(float).tolist()


def each_line(change, text=TEXT):
    return "".join(change(line) + "\n" for line in text.splitlines())


SAVED = {
    "plain": TEXT,
    "numbered from 1": TEXT.replace("_0", "_1"),
    "windows": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "old mac, no last line end": TEXT.replace("\n", "\r")[:-1],
    "blank lines": TEXT.replace("\n", "\n\n  \n,,,,,,\n"),
    "titles": 'sep=,\nRun 3\n\nexported,"today\n' + TEXT,
    "fence and comments": f"```csv\n# one, two\n{TEXT}# the end,,,,,,\n```\n",
    "header as words": TEXT.replace(
        HEADER, HEADER.replace("_", " ").title().replace("iour", "ior")
    ),
    "semicolons": TEXT.replace(",", ";"),
    "decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "quoted decimal commas": each_line(
        lambda line: ",".join(f'"{cell.replace(".", ",")}"' for cell in line.split(","))
    ),
    "tabs": TEXT.replace(",", "\t"),
    "savetxt": "# " + TEXT.replace(",", " "),
    "padding": TEXT.replace(",", "\xa0 , "),
    "trailing separators": each_line(lambda line: line + ","),
    "trailing separators below the header": HEADER
    + each_line(lambda line: line + ",")[len(HEADER) + 1 :],
    "aligned by spaces": each_line(lambda line: f"  {line.replace(',', '   ')} "),
    "pandas index": "," + TEXT.replace("\n", "\n7,")[:-2],
    "reversed": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "notes": each_line(lambda line: f'"# a, ""b""\\n",{line}').replace("\\n", ""),
    "words for flags": TEXT.replace("1,0\n", "TRUE,no\n").replace("0,1\n", "False,Yes\n"),
    "other spellings": TEXT.replace("0.25,1,", "+.25,1.0,").replace("-0.5", "\N{MINUS SIGN}5E-1"),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_same_values(form):
    assert read(SAVED[form]) == VALUES


def test_other_columns_may_hold_any_bytes():
    assert read(each_line(lambda line: line + ",café"), "cp1252", "LOG.TXT") == VALUES


REFUSED = {
    "NaN": (TEXT.replace("\n1e-06", "\nnan"), "line 3: observation_0 is NaN or empty; it must be a finite"),
    "infinite": (TEXT.replace("0.75", "-inf"), "line 4: next_observation_0 is -inf"),
    "empty": (TEXT.replace("1.234", ""), "line 3: reward is NaN or empty"),
    "one probability empty": (TEXT.replace("0.125", ""), "line 2: behaviour_probability is NaN"),
    "probability 0": (TEXT.replace("0.125", "0"), "line 2: behaviour_probability is 0; it must be above"),
    "percent": (TEXT.replace("0.125", "12.5%"), "line 2: behaviour_probability is '12.5%'"),
    "half an action": (TEXT.replace(",2,", ",1.5,"), "line 4: action is 1.5; it must be a whole"),
    "flag": (TEXT.replace("0,1\n", "0,maybe\n"), "line 4: truncated is 'maybe'; it must be 0 or 1"),
    "flag of 2": (TEXT.replace("0,1\n", "2,1\n"), "line 4: terminated is 2"),
    "narrow spreadsheet cell": (TEXT.replace("\n0.5", "\n####"), "line 4: observation_0 is '####'"),
    "underscore": (TEXT.replace("1200", "1_200"), "line 4: reward is '1_200'"),
    "thousands comma": (TEXT.replace("1200", '"1,200"'), "line 4: reward is '1,200'"),
    "unquoted thousands": (TEXT.replace("1200", "1,200"), "line 4: 8 values"),
    "thousands point": (SAVED["decimal commas"].replace("1200", "1.200"), "line 4: reward is '1.200'"),
    "either mark": (f"{HEADER}\n0,1,1,1.200,1,0,0".replace(",", ";"), "line 2: reward is '1.200'"),
    "cut short": (TEXT[:-8], "line 4: 5 values"),
    "open quote": (each_line(lambda line: line + ",x").replace("0,0,x", '0,0,"x'), "check the quotes"),
    "line after a break in quotes": (
        f'{HEADER},note\n0,0,1,0,0,0,0,"a\nb"\n\n0,0,1,x,0,0,0,c\n', "line 5: reward is 'x'"
    ),
    "twice": (each_line(lambda line: f"{line},{line}"), "each once and without a gap"),
    "numbered from 2": (TEXT.replace("_0", "_2"), "observation_2 must be numbered from 0 or 1"),
    "brackets for a minus": (TEXT.replace("-1250.5", "(1250.5)"), "line 2: reward is '(1250.5)'"),
    "units": (TEXT.replace("0.25,", "0.25 m,"), "line 2: observation_0 is '0.25 m'"),
    "header only": (HEADER, "log.csv has no rows"),
    "no header": (TEXT.removeprefix(HEADER), "found no header"),
    "nothing": ("", "found no header"),
    "endless line": ("x" * 2**23, "a line past the limit"),
}  # fmt: skip


@pytest.mark.parametrize("fault", REFUSED)
def test_faults_are_named(fault):
    text, message = REFUSED[fault]
    with pytest.raises(UserError, match=re.escape(message)):
        read(text)


def test_utf16_is_refused_with_the_remedy():
    with pytest.raises(UserError, match="Save the log as UTF-8"):
        read(TEXT, "utf-16")


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=30),
    st.sampled_from(["{!r}", "{:.17g}", "{:.18e}", "{:.40E}"]),
)
def test_floats_round_trip(values, form):
    lines = [f"0.5,0,1,{form.format(value)},0.5,0,0" for value in values]
    Path("log.csv").write_text("\n".join([HEADER, *lines]))
    assert logs.read("log.csv")["reward"].tobytes() == np.array(values).tobytes()


def test_marks_and_lines_carry_across_chunks(monkeypatch):
    monkeypatch.setattr(csv_log, "BLOCK_BYTES", 14)
    text = HEADER.replace(",", ";") + "\n0;0;1;7;0;0;0" * 5 + "\n0;0;1;0,5;0;0;0" * 3
    assert [row[3] for row in read(text + "\n0;0;1;1,250;0;0;0")] == [7] * 5 + [0.5] * 3 + [1.25]
    with pytest.raises(UserError, match="line 11: reward is '0.5'.* comma like the others"):
        read(text + "\n0;0;1;7;0;0;0\n0;0;1;0.5;0;0;0")


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zip", "zst"])
def test_compressed(ending):
    rows, path = logs.random_rows(), f"log.csv.{ending}"
    if ending == "zst":
        with pa.output_stream(path) as file:
            file.write(logs.frame(rows).to_csv().encode())
    else:
        logs.frame(rows).to_csv(path)
    logs.assert_same(logs.read(path), rows)
