"""Reading text as people save it, and writing so that no one ever sees half a file."""

import contextlib
import json
import os
import stat

from dpverify.base.errors import InputError

MAX_BYTES = 4 * 2**20

# A byte that is not UTF-8, as `surrogateescape` keeps it, and the character that Windows-1252 means by it.
_AS_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}


def read_text(path: str, limit: int = MAX_BYTES) -> str:
    """The file's text, with every line ending as a newline. Bytes that are not Unicode are read as Windows-1252."""
    try:
        with open(path, "rb") as stream:
            data = stream.read(limit + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read it: {getattr(error, 'strerror', None) or error}", path) from None
    if len(data) > limit:
        raise InputError(f"the file is larger than the limit of {limit // 2**20} MiB", path)
    encoding = json.detect_encoding(data)  # UTF-8, -16 or -32, with or without a BOM; nothing in it is about JSON
    text = data.decode(encoding, "surrogateescape" if "8" in encoding else "replace").translate(_AS_WINDOWS)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_atomically(path: str, text: str) -> None:
    """Replaces the file in one step, keeping its permissions. A device or a pipe is written in place."""
    data = text.encode("utf-8", errors="backslashreplace")
    try:
        mode = os.stat(path).st_mode if os.path.exists(path) else None
        if mode is not None and not stat.S_ISREG(mode):
            with open(path, "wb") as stream:
                stream.write(data)
        else:
            _replace(os.path.realpath(path), data, mode)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror or error}", path) from None


def _replace(path: str, data: bytes, mode: int | None) -> None:
    scratch = os.path.join(os.path.dirname(path), f".dpverify-{os.urandom(6).hex()}.tmp")
    try:
        with open(scratch, "xb") as stream:
            stream.write(data)
            if mode is not None:
                os.fchmod(stream.fileno(), stat.S_IMODE(mode))
        os.replace(scratch, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(scratch)
