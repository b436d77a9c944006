import pytest

from tests.convert import releases


@pytest.fixture(scope="session")
def units(tmp_path_factory):
    """Each kind of units file, with its SentencePiece model beside it."""
    folder = tmp_path_factory.mktemp("units")
    return {
        "english": releases.write_pieces(folder / "english", releases.ENGLISH),
        "chinese": releases.write_pieces(folder / "chinese", releases.CHINESE),
        # The released list has this control character too.
        "characters": releases.write_units(folder / "char_units.txt", sorted({*"".join(releases.CHINESE), "\x13"})),
    }
