"""Text tables that are more than a header over rows: marked labels, later headers, blocks and Tecplot zones."""

import numpy as np
import pandas as pd
import pytest

from polyfid.errors import PolyfidError
from polyfid.files.tables import text_table

NAN = np.nan
SWEEP = {"a": [0, 2, 0, 2], "cl": [0.1, 0.3, 0.15, 0.35]}
FIRST, SECOND = "0 0.1\n2 0.3\n", "0 0.15\n2 0.35\n"
POINTS = {"x (m)": [1, 2, 3], "p, total": [4.5, 5.5, 6.5]}
VARIABLES = 'TITLE = "wing"\nVARIABLES = "x (m)"\n"p, total"\n'


def assert_holds(frame, expected):
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected), check_exact=True, check_dtype=False)


@pytest.mark.parametrize("separator", [",", ";", "\t", "  "])
@pytest.mark.parametrize(
    ("labels", "declared", "kept"),
    [
        (["#10", "M8", "#6-32", "M8"], False, ["#10", "M8", "#6-32", "M8"]),
        (["red", "#ff00aa", "%wt", "!B"], True, ["red", "#ff00aa", "%wt", "!B"]),
        (["tin", "#tin", "# lead", "zinc"], True, ["tin", "zinc"]),
        (["run6", "#run7", "run8"], False, ["run6", "run8"]),
        (["304", "#316", "316"], True, ["304", "316"]),
        (["1.5", "#2.5", "3.5"], False, [1.5, 3.5]),
    ],
)
def test_labels_that_start_with_a_mark(read, separator, labels, declared, kept):
    text = "# bolts\n" + "".join(
        f"{label}{separator}{y}\n" for label, y in [("size", "y"), *zip(labels, "1234", strict=False)]
    )
    assert list(read(text, categories=["size"] * declared)["size"]) == kept


def test_every_label_may_have_a_mark(read):
    assert_holds(read("# bolts\nsize,y1\n#3,1.5\n#4,2.5\n"), {"size": ["#3", "#4"], "y1": [1.5, 2.5]})


def test_blocks_with_no_header_or_no_first_setting(read):
    assert list(read(f"# run 1: k = 1, T = 3 K\n{FIRST}# run 2: k = 2, T = 3 K\n{SECOND}")) == [
        "column1",
        "column2",
        "run",
        "k",
    ]
    np.testing.assert_array_equal(read(f"a cl\n{FIRST}# k = 1\n{SECOND}# k = 2\n{SECOND}")["k"], [NAN, NAN, 1, 1, 2, 2])


def test_labels_that_read_as_missing(read):
    text = "coat,y\nNA,1\nzinc,2\n,3\nn/a,4\n"
    assert_holds(read(text, categories="coat"), {"coat": ["NA", "zinc", NAN, "n/a"], "y": [1, 2, 3, 4]})
    assert read(text)["coat"].count() == 1
    assert list(read("region,y\nEU,1\nNA,2\nAPAC,3\n")["region"]) == ["EU", "NA", "APAC"]


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        ("% t (s)      T (K), Point 1      u (m), Point 2", "1   2   3", ["t (s)", "T (K), Point 1", "u (m), Point 2"]),
        ("% t (s)      T (K), Point 1 u (m), Point 2", "1   2   3", ["t (s)", "T (K), Point 1", "u (m), Point 2"]),
        ("f   gain; dB   phase; deg", "1   2   3", ["f", "gain; dB", "phase; deg"]),
        ("f,S(1,1),A[2,1]", "1,2,3", ["f", "S(1,1)", "A[2,1]"]),
        ("f,S(1,1),y", "1,2,3,", ["f", "S(1,1)", "y"]),
        ("f,Stress, max,y", "1,2,3", ["f", "Stress, max", "y"]),
        ('# f,"Stress, max",y', "1,2,3", ["f", "Stress, max", "y"]),
        ("# columns: f a b", "1 2 3", ["f", "a", "b"]),
        ("VARIABLES = f a b", "1 2 3", ["f", "a", "b"]),
        ("f,M=0.3,M=0.5", "1,2,3", ["f", "M=0.3", "M=0.5"]),
        ("T=300 T=400 T=500", "1 2 3", ["T=300", "T=400", "T=500"]),
        ("SOLVER v 1.2 build 77\n# f,g", "1,2", ["f", "g"]),
        ("f;Stress, max;Sag, tip", "1;2;3", ["f", "Stress, max", "Sag, tip"]),
    ],
)
def test_separators_inside_names(read, header, row, names):
    assert_holds(read(f"{header}\n{row}\n{row}\n"), {name: [j, j] for j, name in enumerate(names, 1)})


@pytest.mark.parametrize("counts", [(1, 5), (5, 1), (3, 400), (400, 3)])
@pytest.mark.parametrize(("mark", "separator"), [("", ","), ("", " "), ("# ", " ")])
@pytest.mark.parametrize("later", ["abcd", "cab", "ab", "abd"])
def test_a_later_header_is_matched_by_name(read, counts, mark, separator, later):
    parts = [
        pd.DataFrame({name: ord(name) + np.arange(count) / 4 for name in names})
        for names, count in zip(("abc", later), counts, strict=True)
    ]
    text = "".join(mark + part.to_csv(index=False, sep=separator) for part in parts)
    assert_holds(read(text), pd.concat(parts, ignore_index=True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"a cl\n# Mach = 0.3\n{FIRST}\n# Mach = 0.5\n{SECOND}", {"Mach": [0.3, 0.5]}),
        (f"# Mach=0.3 Re=1e6\na cl\n{FIRST}# Mach=0.3 Re=2e6\na cl\n{SECOND}", {"Re": [1e6, 2e6]}),
        (f"# a cl\n# Mach 0.3\n{FIRST}# Mach 0.5\n{SECOND}", {"Mach": [0.3, 0.5]}),
        (f"% wind speed: 10 m/s\n% a cl\n{FIRST}% wind speed: -2.5 m/s\n{SECOND}", {"wind speed": [10, -2.5]}),
        (
            f"a cl\n# Polar at T [K] = 300, foil = naca12\n{FIRST}# Polar at T [K] = 350, foil = e387\n{SECOND}",
            {"T [K]": [300, 350], "foil": ["naca12", "e387"]},
        ),
        (f"a cl\n# Mach,0.3\n{FIRST}# Mach,0.5\n{SECOND}", {"Mach": [0.3, 0.5]}),
        (f"a cl\nMach = 0.3\n{FIRST}Mach = 0.5\n{SECOND}", {"Mach": [0.3, 0.5]}),
        (
            f"a cl\nStep Information: R=1K  (Run: 1/2)\n{FIRST}Step Information: R=2K  (Run: 2/2)\n{SECOND}",
            {"R": [1, 2]},
        ),
        (f"# Re = 5\n# M = 1\na cl\n{FIRST}# M = 2\n{SECOND}", {"M": [1, 2]}),
        (
            f"a cl\n# smooth wing here\n{FIRST}# rough wing here\n{SECOND}",
            {"block": ["smooth wing here", "rough wing here"]},
        ),
        (f"# date: 2024-01-05\na cl\n{FIRST}# date: 2024-02-06\na cl\n{SECOND}", {}),
        (f"# Mach = 0.3\na cl\n{FIRST}# restarted, dt = 0.1\n{SECOND}", {}),
        (f"a cl\n{FIRST}# a and cl are checked\n{SECOND}", {}),
        (f"Polar\na cl\n{FIRST}\f\nPolar\na cl\n{SECOND}", {}),
        (
            f'VARIABLES = a, cl\nZONE T="Mach = 0.3", I=2\n{FIRST}ZONE T="Mach = 0.5", I=2\n{SECOND}',
            {"Mach": [0.3, 0.5]},
        ),
        (
            f'VARIABLES = a cl\nZONE T="1"\n SOLUTIONTIME=1\n{FIRST}ZONE\n SOLUTIONTIME=2\n{SECOND}',
            {"solution time": [1, 2]},
        ),
        (f'VARIABLES = "a" "cl"\nZONE T="tin"\n{FIRST}ZONE T="lead"\n{SECOND}', {"block": ["tin", "lead"]}),
    ],
)
def test_settings_above_blocks_become_columns(read, text, expected):
    assert_holds(read(text), SWEEP | {name: np.repeat(values, 2) for name, values in expected.items()})


@pytest.mark.parametrize(
    ("name", "spelling", "factor"), [("Re", ".000 e 6", 1e6), ("node", "", 1), ("grid points", "0", 10)]
)
def test_settings_that_resemble_something_else(read, name, spelling, factor):
    frame = read(f"a cl\n# {name} = 1{spelling}\n{FIRST}# {name} = 2{spelling}\n{SECOND}")
    assert_holds(frame, SWEEP | {name: np.repeat([factor, 2 * factor], 2)})


def test_settings_in_a_csv_file(read):
    frame = read("a;cl\n# v = 1,5 m/s;\n0;0,1\n2;0,3\n# v = 2,5 m/s;\n0;0,15\n2;0,35\n")
    assert_holds(frame, SWEEP | {"v": [1.5, 1.5, 2.5, 2.5]})
    assert frame.attrs["units"] == {"v": "m/s"}
    assert len(read("case,y\nv=1,1.5\nv=2,2.5\n")) == 2


@pytest.mark.parametrize(
    "zone",
    [
        "1 4.5\n2 5.5\n3 6.5\n",
        'ZONE T="a"\n STRANDID=0, SOLUTIONTIME=0\n I=3, J=1, K=1, ZONETYPE=Ordered\n DATAPACKING=POINT\n'
        " DT=(SINGLE SINGLE )\n1 4.5\n2 5.5\n3 6.5\n",
        "zone i=3\n1, 4.5\n2, 5.5\n3, 6.5\n",
        "ZONE I=3, F=BLOCK\n1 2\n3 4.5\n5.5 6.5\n",
        "ZONE I=3, DATAPACKING=POINT\n1 4.5 2 5.5\n3 6.5\n",
        "ZONE N=3, E=2, F=FEPOINT, ET=LINESEG\n1 4.5\n2 5.5\n3 6.5\n1 2\n2 3\n",
        "ZONE NODES=3, ELEMENTS=1, DATAPACKING=BLOCK, ZONETYPE=FETRIANGLE\n1*1 2 3\n4.5 5.5 6.5\n1 2 3\n",
    ],
)
def test_tecplot(read, zone):
    assert_holds(read(VARIABLES + zone), POINTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind,y\ntin,1\n#lead,2\nzinc,3\n", 'line 3: "#lead" may be a label'),
        ("x,y\nmm,N\n1,2\nx,y\nm,N\n3,4\n", 'line 5: "x" is in m here, but in mm'),
        ("u,v\n" + "1,2\n" * 3 + "\nx,y,z\n" + "1,2,3\n" * 9, "two tables"),
        ("x y\n1.5 2.5\n***** *****\n3.5 4.5\n", 'line 3, column "x"'),
        ("x y\n1.5 2.5\n3.5 4.5\n*********\n5.5 6.5\n1.2E\n", "line 6 has 1 cells"),
        (f"a cl\n# d = 500 mm\n{FIRST}# d = 1.5 m\n{SECOND}", 'column "d"'),
        (VARIABLES + "ZONE I=3, F=BLOCK\n1 2 3\n4 5\n", "5 numbers, not 2 for each of 3"),
        (VARIABLES + "ZONE I=3, F=BLOCK, VARLOCATION=([2]=CELLCENTERED)\n1 2 3\n4 5\n", "at the nodes"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(PolyfidError, match=message):
        read(text)


def test_fields_that_touch(read):
    assert_holds(read("x y\n 1.000E+00-2.000E-01\n-0.1250-0.2500\n"), {"x": [1, -0.125], "y": [-0.2, -0.25]})


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize(
    "line",
    ["a 1 2", "b nan 2", "#a 1 2", "% 1 2", "k x y", "k y x", "- - -", " - -", "Total 1 2", "v = 2", "a 1.0-2.0 3"],
)
def test_reading_in_bulk_changes_nothing(read, monkeypatch, separator, line):
    text = f"# v = 1\nk x y\na 1.5 2\nb 2.5 3\n{line}\nb 3.5 4\n".replace(" ", separator)

    def outcome():
        try:
            return read(text).to_csv()
        except PolyfidError as error:
            return str(error)

    quick = outcome()
    monkeypatch.setattr(text_table, "plain_columns", lambda *_: [])
    assert outcome() == quick
