from contextlib import suppress
from pathlib import Path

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
        ("a:\n\tb: 1\n", "spaces, not tabs"),
        ("- a\n", "key: value"),
        ("", "key: value"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=f"c.yaml.*{message}"):
        yaml_text.read_mapping(tmp_path / "c.yaml")


def test_no_break_spaces_from_a_web_page_are_spaces_except_within_a_value(tmp_path):
    (tmp_path / "c.yaml").write_bytes("a:\n\xa0\xa0b:\xa0c\xa0d".encode())
    assert yaml_text.read_mapping(tmp_path / "c.yaml") == {"a": {"b": "c\xa0d"}}


def unfolding(line):
    return "a0: &a0 {x: 1}\n" + "".join(line.format(n + 1, n) for n in range(25))


@pytest.mark.parametrize(
    "text",
    [
        "#" * (2**20 + 1),
        "a: " + "[" * 100_000,
        "a: &a [*a]",
        unfolding("a{0}: &a{0} [*a{1}, *a{1}]\n"),
        unfolding("a{0}: &a{0} {{<<: [*a{1}, *a{1}]}}\n"),
        unfolding("a{0}: &a{0} [[*a{1}]]\n"),
    ],
    ids=["long", "deep", "endless", "doubling", "merging", "deepening"],
)
def test_an_oversized_file_is_refused(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=r"c\.yaml.*too large"):
        yaml_text.read_mapping(tmp_path / "c.yaml")


def test_a_key_may_override_a_merged_one_at_any_depth():
    text = "a: &a {x: 1}\nb: {c: &c {<<: *a, x: 2}}\nd: {<<: *c}"
    assert yaml_text.parse(text, "text") == {"a": {"x": 1}, "b": {"c": {"x": 2}}, "d": {"x": 2}}


@given(st.lists(st.sampled_from([*"[]{}:,&*-?a1 \n", "!!int ", "!!bool ", "<<", "!!timestamp "])))
def test_any_text_is_read_or_plainly_refused(pieces):
    with suppress(InputError):
        value = yaml_text.parse("".join(pieces), "text")
        assert len(repr(value)) < 10_000


def test_the_quick_reader_reads_each_preset_as_the_careful_one_does():
    files = sorted(Path(yaml_text.__file__).parent.glob("presets/*/*.yaml"))
    assert files
    for file in files:
        assert repr(yaml_text.read_bundled(file)) == repr(yaml_text.read_mapping(file)), file
