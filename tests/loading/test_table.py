import csv
import io

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from runner.core.errors import InvalidFiles
from runner.loading.table import SEPARATORS, TableFile

CLEAN = [{"store": "00742", "city": "Orléans, FR", "sales": 1204.5}, {"store": 10400, "city": "Oslo", "sales": None}]


@pytest.fixture
def read(write):
    def read(content, **columns):
        table = TableFile(write("t.csv", content if isinstance(content, bytes) else content.encode()), **columns)
        return [{column: table.value(record, column) for column in table.columns} for record in table]

    return read


@pytest.mark.parametrize(
    "content",
    [
        'store,city,sales\n00742,"Orléans, FR",1204.5\n10400,Oslo,\n',
        '\ufeffstore,city,sales\r\n00742,"Orléans, FR","1,204.50"\r\n10400,Oslo\r\n',
        "store;city;sales\n00742;Orléans, FR;1.204,50\n10400;Oslo;\n",
        "sep=;\nstore;city;sales\n00742;Orléans, FR;1\u202f204,5\n10400;Oslo;NULL\n",
        "store\tcity\tsales\n00742\tOrléans, FR\t1204.5\n10400\tOslo\t\n",
        'Sales report,,\nMade, 2025,\n,,\nstore,city,sales\n\n00742,"Orléans, FR",1204.5\n,,\n10400,Oslo,\n,,\n',
        "Sales, by store\n\nstore;city;sales;\n00742;Orléans, FR;1204,5;\n10400;Oslo;;\n",
        ' store , city , sales\n="00742", "Orléans, FR", 1204.5\nstore,city,sales\n10400, Oslo ,\n',
        '```csv\nstore,city,sales\n00742,"Orléans, FR",１２０４．５\n10400,Oslo,\n```\n',
    ],
)
def test_files_as_people_save_them(read, content):
    assert read(content) == CLEAN


def test_known_headings_take_our_spelling_and_records_know_their_line(write):
    table = TableFile(
        write("t.csv", 'Labels;;\nCase Name;NOTES;Other\na;"two\nlines";x\nb;;\n'), ["caseName"], ["notes"]
    )
    assert list(table) == [
        (3, {"caseName": "a", "notes": "two\nlines", "Other": "x"}),
        (5, {"caseName": "b", "notes": "", "Other": ""}),
    ]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "2,5"], [1234, 2.5]),
        (["1.234", "2.5"], [1.234, 2.5]),
        (["1.204,50 €", "12,5 %", "(3,5)", "7-"], ["1204.50€", "12.5%", "(3.5)", -7]),
        (["01/02/2025", "25/02/2025"], ["2025-02-01", "2025-02-25"]),
        (["1/2/25", "2/25/25 3:04 PM"], ["2025-01-02", "2025-02-25T15:04:00"]),
        (
            ["01.02.2025", "3 Mar 2025", "March 4, 2025", "2025/3/5"],
            ["2025-02-01", "2025-03-03", "2025-03-04", "2025-03-05"],
        ),
        (["TRUE", "NA", "NO", "1.2.3", "12:30", "40/40/2025"], [True, "NA", "NO", "1.2.3", "12:30", "40/40/2025"]),
        (["9007199254740993", "1,5E-3"], [9007199254740993, 0.0015]),
    ],
)
def test_cells_are_read_in_the_notation_that_the_file_shows(read, cells, values):
    assert [row["v"] for row in read("k;v\n" + "".join(f"a;{cell}\n" for cell in cells))] == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("k;v\na;1.234", r':2: .*"1.234" could be 1234 or a fraction; write 1234 or 1.2340'),
        ('k,v\n"1,5",1.500', r":2: .*could be 1500"),
        ("k,v\na,01/02/2025", r":2: .*day or its month first"),
        ("k,v\na,#DIV/0!", r":2: .*spreadsheet's error"),
        ("k,v\na,1,204\nb,2", r":2: .*under no heading"),
        ("city,land\nOslo,NO\nParis, TX,US\nLyon,FR", r":3: .*under no heading"),
        ('k,v\na,"open\nb,2', r":2: .*quotes"),
        ("Unit Cost,unit_cost\n1,2", r":1: .*two columns"),
        ("k,v\nOrléans,1".encode("cp1252"), "CSV UTF-8"),
        ("k,v\na,1".encode("utf-16"), "CSV UTF-8"),
        ("\n,,\n", "empty"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InvalidFiles, match=message):
        read(content)


def test_a_missing_column(read):
    with pytest.raises(InvalidFiles, match='no column is headed "label"; the headings are case, lable; is it "lable"'):
        read("case,lable\na,b", required=["case", "label"])


CELL = st.text('ab1 ,;|\t"\né', max_size=6).map(str.strip)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.lists(st.tuples(CELL, CELL, CELL).filter(any), max_size=6), st.sampled_from(SEPARATORS))
@example(rows=[("", ",;\n1", ","), ("", ",\n1", ",")], separator=";")
def test_whatever_a_csv_writer_writes_comes_back(write, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("x", "y", "z"), *rows])
    assert [tuple(record.cells.values()) for record in TableFile(write("t.csv", text.getvalue().encode()))] == rows
