import pytest

from sb3x import load_prices


@pytest.fixture
def read(tmp_path):
    def read_text(text, loader=load_prices, **options):
        (tmp_path / "p.csv").write_text(text, encoding="utf-8")
        return loader(tmp_path / "p.csv", **options)

    return read_text
