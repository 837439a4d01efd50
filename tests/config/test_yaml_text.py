import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sb3x.config import yaml_text
from sb3x.errors import InputError

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text("1e-.:#_ aé\n"),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab1"), inner),
    max_leaves=8,
)


@given(values)
@example(["1e3", "089", "no", 1e-30])
def test_what_is_dumped_reads_back(value):
    assert yaml_text.parse(yaml_text.dump(value), "text") == value


@pytest.mark.parametrize(
    ("pair", "value"),
    [
        ("k=1e-3", 0.001),
        ("k:2.5E4", 25_000),
        ("k=1_000", 1000),
        ("k=010", 10),
        ("k=None", None),
        ("k=null", None),
        ("k=False", False),
        ("k={a: [1, 2]}", {"a": [1, 2]}),
        ("k='7'", "7"),
        (r"k=C:\data\a=b.csv", r"C:\data\a=b.csv"),
        ("k=prices #2: new.csv", "prices #2: new.csv"),
    ],
)
def test_values_are_read_as_people_mean_them(pair, value):
    assert yaml_text.parse_pairs([pair], "--flag") == {"k": value}


@pytest.mark.parametrize("pairs", [["k"], ["k="], ["=1"], ["k=[1"], ["k=1", "k=2"]])
def test_a_bad_pair_names_its_flag(pairs):
    with pytest.raises(InputError, match="--flag"):
        yaml_text.parse_pairs(pairs, "--flag")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads(tmp_path, encoding):
    (tmp_path / "c.yaml").write_bytes("a: é\r\nb: 2\r\n".encode(encoding))
    assert yaml_text.read_mapping(tmp_path / "c.yaml") == {"a": "é", "b": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2\n", "line 2.*'a' is given twice"),
        ("a: [1\n", "not valid YAML"),
        ("a: !!python/name:os.getcwd\n", "not valid YAML"),
        ("- a\n", "key: value"),
        ("", "key: value"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=f"c.yaml.*{message}"):
        yaml_text.read_mapping(tmp_path / "c.yaml")
