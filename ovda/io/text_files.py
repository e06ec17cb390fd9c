"""Decodes the text files that users supply."""

import re
from codecs import BOM_UTF8

from ovda.errors import InputError
from ovda.io.filesystems import read_user_file
from ovda.io.limits import MAX_TABLE_BYTES

NON_WESTERN_WORD = re.compile(r"[\xa1-\xff]{4}")
"""What Cyrillic, Greek or CJK code pages give when they are read as Windows-1252."""


def decode_text(data: bytes, legacy_encoding: str = "windows-1252") -> str | None:
    """Decode `data` by its byte order mark, as UTF-8, or as `legacy_encoding`. None if all fail."""
    if data in (b"", BOM_UTF8):  # UnicodeDammit treats an empty result as a failure
        return ""
    # Statistical detectors misidentify short files, even valid UTF-8 ones.
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(data, user_encodings=["utf-8", legacy_encoding])
    is_supported = (decoded.original_encoding or "utf-8").startswith(("utf", legacy_encoding))
    return decoded.unicode_markup if is_supported and not decoded.contains_replacement_characters else None


def read_user_text(location: str, file_kind: str, max_bytes: int = MAX_TABLE_BYTES) -> str:
    text = decode_text(data := read_user_file(location, file_kind, max_bytes))
    # Equal lengths mean one byte for each character, which with non-ASCII letters is Windows-1252.
    if text is None or "\0" in text or (len(text) == len(data) and NON_WESTERN_WORD.search(text)):
        raise InputError(
            f"The {file_kind} {location} is not text in UTF-8, Windows-1252, or UTF-16 with a byte order "
            "mark. Save it again as UTF-8."
        )
    return text
