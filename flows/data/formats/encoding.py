"""From a file's bytes to lines of text."""

import codecs
import io
import re
from collections.abc import Iterator

import chardet

from ...errors import InputError
from ..options import ReadOptions
from ..text import names
from .source import MB, SAVE_AS, Source

LONGEST_LINE = 16 * MB
_SAMPLE_CELLS = 500
_CELL = re.compile(rb'[^,;\t\r\n"]+')
_WIDE = re.compile(rb"\A(?:\xff\xfe|\0{0,2}\xfe\xff)|(?:[^\0]\0){6}|(?:[^\0]\0\0\0){6}")
"""UTF-16 or UTF-32. NULs that pad the cells of other text have no such beat."""
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252", "cp1250"),
    *("mac_roman", "cp850", "cp1251", "koi8_r", "cp866", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "euc_jp"),
    *("gb18030", "big5", "cp949"),
)
_UNDECODED = "\udfff"
"""No decoder gives half a surrogate pair, so it can mark the line of a bad byte."""
codecs.register_error("nik.mark", lambda error: (_UNDECODED, getattr(error, "end", 0)))


def detect_encoding(source: Source, options: ReadOptions, notes: list[str], *, limited: bool) -> str:
    """Also proves the file whole and within the limits, before any of it is held."""
    head, cells = b"", dict[bytes, None]()
    for chunk in source.chunks(options, limited=limited):
        head = head or chunk
        if len(cells) < _SAMPLE_CELLS and not chunk.isascii():
            cells.update((cell, None) for cell in _CELL.findall(chunk) if not cell.isascii())
    # Digits and repeats would drown the few letters that tell encodings apart. UTF-16 cannot be cut at a byte.
    is_binary = b"\0" in head[:100] and (len(_CONTROL.findall(head[:1000])) > 10 or not head.strip(b"\0"))
    sample = head if is_binary or _WIDE.search(head[:1000]) else b" ".join([*cells, b""]).replace(b"\0", b"")
    found = options.encoding or chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if found is None:
        raise InputError(f"{source} is a binary file, not a table. {SAVE_AS} If it is text, give --encoding.")
    if options.encoding or found.startswith("utf"):
        return found
    if sum(cell.decode("utf-8", "ignore").encode() == cell for cell in cells) > len(cells) / 2:
        return "utf-8"  # with a damaged line, which is better named than all the others misread
    examples = names((cell.decode(found, "replace").strip(" \0") for cell in cells), 3)
    notes.append(f"The file is not UTF-8, and was read as {found}. If {examples} looks wrong, give --encoding.")
    return found


def text_lines(source: Source, encoding: str) -> Iterator[str]:
    """Lines with any line end read as a newline, and without the marks and padding that exports leave."""
    with source.reporting_damage(), source.open() as stream, io.TextIOWrapper(stream, encoding, "nik.mark") as text:
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
            if len(line) == LONGEST_LINE:
                raise InputError(f"{source}, line {number:,} is over {LONGEST_LINE // MB} MB long. {SAVE_AS}")
            if _UNDECODED in line:
                raise InputError(
                    f"{source}, line {number:,}: this is not valid {encoding} text. The file is cut short, mixes "
                    "encodings or has another one. Save it as UTF-8, or name its encoding with --encoding."
                )
            if "\x00" in line or "\x1a" in line or line[0] == "\ufeff":
                line = line.replace("\x00", "").replace("\x1a", "").lstrip("\ufeff")
            yield line
