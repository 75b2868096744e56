import pytest

from cutoff_tests.core.errors import InputError
from cutoff_tests.core.files import read_text

TEXTS = [
    "\n",
    "São",
    "€5",
    "£",
    "°C",
    "ÉÈÊË",
    "“x” – y",
    "§§§ ©®",
    "# coding: cp1252\né",
    "a,b\n" * 3000 + "é",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_text_comes_back_as_written(tmp_path, text, encoding):
    path = tmp_path / "file"
    path.write_bytes(text.encode(encoding))
    assert read_text(path, 100_000) == text


def test_line_ends_become_line_feeds(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"a\r\nb\rc\n")
    assert read_text(path, 7) == "a\nb\nc\n"


@pytest.mark.parametrize(("content", "message"), [(b"12345", "limit of 4 bytes"), (b"\x81\x8d\x90", "UTF-8")])
def test_bad_content_is_refused(tmp_path, content, message):
    path = tmp_path / "file"
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_text(path, 4)


@pytest.mark.parametrize("name", ["missing", "."])
def test_a_path_that_is_no_file_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="Give the path"):
        read_text(tmp_path / name, 4)
