import csv
import io
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from urbankg.errors import InputError
from urbankg.ingest.tables.sheets import read_delimited

HEADER = ["name", "note", "lon", "lat"]
CELLS = st.text('ab ,"\n\\', max_size=8).map(lambda text: f"x{text}x")


@pytest.fixture(autouse=True, scope="module", params=["one block", "a line a block"])
def _blocks(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param != "one block":
            patch.setattr("urbankg.ingest.tables.quotes.LOOKAHEAD_BYTES", 60)
            patch.setattr("urbankg.ingest.tables.delimited.SAMPLE_BYTES", 100)
        yield


def rows_of(text):
    """A backslash is judged within its block, so a text with one stays whole."""
    blocks = [text.encode()] if "\\" in text else text.encode().splitlines(keepends=True)
    return [list(row) for part in read_delimited(blocks, "a.csv") for row in part.rows.rows()]


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([HEADER, *rows])
    return text.getvalue()


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_valid_quoting_is_never_altered(cells, separator):
    rows = [[*pair, "6.1", "50.7"] for pair in cells]
    assert rows_of(written(rows, delimiter=separator)) == rows


@given(st.lists(st.text("ab ,\\", max_size=5), min_size=1, max_size=5))
def test_backslash_escapes_as_mysql_and_spark_write_them(words):
    rows = [[f'"{word}x" Cafe', f"x{word}x", "6.1", "50.7"] for word in words]
    assert rows_of(written(rows, doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL)) == rows


def test_a_backslash_may_end_a_cell():
    assert (
        rows_of('name,folder,lon,lat\n"a","C:\\b\\",6.1,50.7\n"c","d",6.2,50.8')[0][1] == "C:\\b\\"
    )


@given(
    st.lists(
        st.sampled_from(['"Elm', 'Pizza 12"', 'The "Oak" Inn', '"Ash" Bar', "Yew"]),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from(["\n", "\r\n"]),
)
def test_stray_quotes_cost_no_row(names, ending):
    rows = [[name, "Cafe", f"6.{at}", "50.7"] for at, name in enumerate(names)]
    assert rows_of(ending.join(map(",".join, [HEADER, *rows]))) == rows


def test_quotes_inside_a_quoted_cell_are_kept_and_the_line_is_named(caplog):
    text = 'name,note,lon,lat\n"a","b",6.1,50.7\n"Jo "the" Cook, Ltd","c",6.2,50.8\n'
    with caplog.at_level(logging.INFO):
        assert rows_of(text)[1] == ['Jo "the" Cook, Ltd', "c", "6.2", "50.8"]
    assert "line 3" in caplog.text


def test_an_open_quote_does_not_reach_the_next_quoted_cell():
    text = 'name,wkt\n"Elm,"LINESTRING (1 2, 3 4)"\nAsh,"LINESTRING (5 6, 7 8)"\n'
    assert rows_of(text) == [['"Elm', "LINESTRING (1 2, 3 4)"], ["Ash", "LINESTRING (5 6, 7 8)"]]


@pytest.mark.parametrize(
    "note", ["one\na, b, c, d\ntwo", "Unit 1, Block 2, High Street\nTown, County", "\n"]
)
def test_a_cell_of_several_lines_may_look_like_rows(note):
    rows = [["a", "b", "6.1", "50.7"], ["c", note, "6.2", "50.8"]]
    assert [row[1] for row in rows_of(written(rows))] == ["b", note.strip() or None]


def test_a_file_cut_inside_a_quote_is_refused_with_its_row():
    with pytest.raises(InputError, match=r"row 3 .* close every quote"):
        rows_of('name,wkt\nElm,"LINESTRING (1 2, 3 4)"\nAsh,"LINESTRING (5 6, 7')


def test_a_space_before_a_quote_and_the_null_of_a_dump():
    text = 'name, note, lon\n"a, ""b""", "c, d", 6.1\ne, \\N, 6.2\n'
    assert rows_of(text) == [['a, "b"', "c, d", "6.1"], ["e", None, "6.2"]]
