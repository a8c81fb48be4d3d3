"""Which encoding a text file has. One streaming pass, which also proves the file whole and within the limits."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain

from ...errors import InputError
from ..options import ReadOptions
from ..text import names
from .source import SAVE_AS, Source

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LATIN = ("cp1252", "cp1250", "mac_roman", "cp850")
_OTHER_SCRIPTS = ["cp1251", "koi8_r", "cp866", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "euc_jp", "gb18030"]
_OTHER_SCRIPTS += ["big5", "cp949"]
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1e]")
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_CELL = re.compile(rb'[^,;\t\r\n"]+')
_COMMON_SYMBOLS = set("€£¥¢°µ²³½¼¾±×§©®™–—‘’“”„«»…•·¡¿ªº´\xa0")


def detect_encoding(source: Source, options: ReadOptions, notes: list[str], *, limited: bool) -> str:
    chunks = source.chunks(options, limited=limited)
    head = next(chunks, b"")
    declared = options.encoding or next((name for mark, name in _MARKS if head.startswith(mark)), None)
    declared = declared or _unmarked_utf16(head[:4096])
    if not (declared or "").startswith(("utf-16", "utf-32")) and _looks_binary(head[:8192]):
        raise InputError(f"{source} is a binary file, not a table. {SAVE_AS}")
    fault = _first_fault(chain([head], chunks), declared or "utf-8")
    if fault is None:
        return declared or "utf-8"
    line, accents_before = fault
    if not declared and not accents_before:
        cells = _cells_outside_ascii(source.chunks(options, limited=limited))
        for guess in _guesses(cells):
            if _first_fault(source.chunks(options, limited=limited), guess) is None:
                examples = names((cell.decode(guess, "replace").strip() for cell in cells), 3)
                notes.append(
                    f"The file is not UTF-8, and was read as {guess}. If {examples} looks wrong, give --encoding."
                )
                return guess
    raise InputError(
        f"{source}, line {line:,}: this is not valid {declared or 'utf-8'} text. The file is cut short, mixes "
        "encodings or has another one. Save it as UTF-8, or name its encoding with --encoding."
    )


def _unmarked_utf16(head: bytes) -> str | None:
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 6 and min(even, odd) <= max(even, odd) / 10:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _looks_binary(head: bytes) -> bool:
    text = head.replace(b"\x00", b"")  # fixed-width exports pad with NUL
    return len(text) < len(head) / 5 or len(_CONTROL.findall(text)) > max(1, len(text) / 50)


def _first_fault(chunks: Iterator[bytes], encoding: str) -> tuple[int, bool] | None:
    """The line that does not decode, and whether enough accents did decode before it to vouch for the encoding."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line, extra_bytes = 1, 0
    for chunk in chain(chunks, [b""]):
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            text = before.decode(encoding, "ignore")
            return line + text.count("\n"), extra_bytes + len(before) - len(text) > 4
        line += text.count("\n")
        extra_bytes += len(chunk) - len(text)
    return None


def _cells_outside_ascii(chunks: Iterator[bytes]) -> list[bytes]:
    cells: dict[bytes, None] = {}
    for chunk in chunks:
        if not chunk.isascii():
            whole_lines = chunk[: chunk.rfind(b"\n") + 1 or None] if len(chunk) > 2**19 else chunk
            cells.update((cell, None) for cell in _CELL.findall(whole_lines) if _HIGH_BYTE.search(cell))
        if len(cells) > 500:
            break
    return list(cells)[:500]


def _guesses(cells: list[bytes]) -> Iterator[str]:
    # Statistical detection fails on the usual case, a few accents in a Western table, so those are judged by spelling.
    oddness = {encoding: _odd_share(cells, encoding) for encoding in _LATIN}
    best = min(oddness, key=lambda encoding: (oddness[encoding], _rare_letters(cells, encoding)))
    if oddness[best] < 0.2:
        yield best
    from charset_normalizer import from_bytes

    # ASCII around the cells would drown the letters that tell scripts apart, and short samples are not judged at all.
    sample = b" ".join(cells)
    for match in from_bytes((sample + b" ") * (1 + 200 // (len(sample) + 1)), cp_isolation=_OTHER_SCRIPTS):
        yield match.encoding
    yield from ("cp1252", "latin_1")


def _odd_share(cells: list[bytes], encoding: str) -> float:
    """The share of cells that no language in a Latin script would spell as this encoding reads them."""
    return sum(_is_odd(cell.decode(encoding, "replace")) for cell in cells) / max(len(cells), 1)


def _rare_letters(cells: list[bytes], encoding: str) -> int:
    """Breaks ties. Windows' Western encoding is so much the likeliest that it wins whenever it is no odder."""
    text = b"".join(cells).decode(encoding, "replace").lower()
    return -1 if encoding == "cp1252" else len(re.findall(r"[^\x00-\x7féèêàáâãäåçíñóôöøúüß]", text))


def _is_odd(text: str) -> bool:
    if re.search(r"[^\x00-\x7f]{4}|(?<![A-Za-z])[^\W\x00-\x7f]{2,}(?![^\W\d])", text):
        return True
    for match in re.finditer(r"[^\x00-\x7f]", text):
        character, before, after = match[0], text[: match.start()][-1:], text[match.end() :][:1]
        if unicodedata.category(character) in ("Ll", "Lu"):
            if character.isupper() and (before.islower() or (before.isalpha() and after.islower())):
                return True
        elif character not in _COMMON_SYMBOLS or (before.isalpha() and after.isalpha() and character not in "’´–—\xa0"):
            return True
    return False
