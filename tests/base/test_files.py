"""Reading and writing text."""

import os

import pytest

from dpverify.base.errors import InputError
from dpverify.base.files import read_text, write_atomically

TEXT = "Ren\xe9\u2019s\xa0step\n"
SAVED = {
    **{name: TEXT.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")},
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "joined from two encodings": TEXT[:4].encode() + TEXT[4:].encode("cp1252"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_gives_the_same_text(tmp_path, form):
    (tmp_path / "saved").write_bytes(SAVED[form])
    assert read_text(str(tmp_path / "saved")) == TEXT


def test_half_a_character_of_utf_16_is_marked(tmp_path):
    (tmp_path / "cut").write_bytes("step".encode("utf-16")[:-1])
    assert read_text(str(tmp_path / "cut")) == "ste\ufffd"


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "report"
    path.write_text("old")
    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(InputError, match="No space left"):
        write_atomically(str(path), "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
