"""Words in any script, and which strings are text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

from .cells import FEWEST_ROWS

LONGEST_TEXT = 5000
"""The characters of a cell that are read."""

# Not \w, which would break a word at each of its vowel signs.
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~¡«»¿،؟।॥\u2010-\u2027\u2030-\u205e\u3001-\u3004\u3008-\u3020]+")
_CJK, _UNSPACED = r"\u3040-\u30ff\u3400-\u9fff", r"\u0e00-\u109f\u1780-\u17ff"
_PIECE = re.compile(rf"[{_CJK}]{{1,2}}|[{_UNSPACED}]{{1,4}}|[^{_CJK}{_UNSPACED}]+")


def plain(text: Any) -> str:
    return unicodedata.normalize("NFKC", str(text)[:LONGEST_TEXT]).casefold()


def words(text: str) -> list[str]:
    """Of a `plain` text. A script without spaces is cut into pieces about as long as its words."""
    found = _WORD.findall(text)
    return found if text.isascii() else [piece for word in found for piece in _PIECE.findall(word)]


def phrases(text: str) -> list[str]:
    """The words of a `plain` text, and each with the next."""
    single = words(text)
    return [*single, *map(" ".join, pairwise(single))]


def common_phrases(rows: Mapping[str, int]) -> list[str]:
    """Those that five rows have, from the number of distinct rows for each text."""
    holders: Counter[str] = Counter()
    for text, count in rows.items():
        holders.update(dict.fromkeys(phrases(plain(text)), count))
    return sorted(phrase for phrase, count in holders.items() if count >= FEWEST_ROWS)


def without(text: str, word: str) -> str:
    """A `plain` text with every occurrence of one of its `words` taken out."""
    return _WORD.sub(lambda run: "".join(piece for piece in _PIECE.findall(run[0]) if piece != word), text)


def is_free_text(texts: list[str], rows: int) -> bool:
    """Whether the distinct `texts` of a column with so many rows are sentences, and not the names of levels."""
    sample = [text[:LONGEST_TEXT] for text in texts[:: 1 + len(texts) // 1000]]
    unspaced = re.compile(rf"[{_CJK}]{{2}}|[{_UNSPACED}]{{4}}")
    length = np.mean([len(text.split()) + len(unspaced.findall(text)) for text in sample])
    return bool(length >= 3 and len(texts) >= 5 and (len(texts) > rows / 2 or (len(texts) > 300 and length >= 5)))


def are_words(names: Sequence[str]) -> bool:
    """Whether these distinct names are spelt in words, as codes, hashes, shop_12 and e-mail addresses are not."""
    sample = _sample(names)
    spellings = ["".join(_letters(name)) for name in sample]
    letters = "".join(spellings)
    # In bytes, since two characters make a word in Chinese.
    are_spelt = len(letters) >= 0.5 * sum(map(len, sample)) and len(letters.encode()) >= 4 * len(sample)
    return are_spelt and len(set(spellings)) > 3 and sum("@" in name for name in sample) < len(sample) / 2


def share_words(names: Sequence[str]) -> bool:
    """Whether these distinct names are words with parts in common, as job titles are, and do not only identify."""
    if not are_words(names):
        return False
    sample = _sample(names)
    size = 2 if re.search(f"[{_CJK}\uac00-\ud7af]", "".join(sample[:20])) else 4
    parts = [{run[at : at + size] for run in _letters(name) for at in range(len(run) - size + 1)} for name in sample]
    counts = pd.Series(list(chain(*parts)), dtype=object).value_counts()
    telling = set(counts.index[(counts >= FEWEST_ROWS) & (counts < 0.9 * len(sample))])
    return sum(not telling.isdisjoint(each) for each in parts) >= max(1, 0.3 * len(sample))


def _sample(names: Sequence[str]) -> list[str]:
    return [plain(name) for name in names[:: 1 + len(names) // 2000]]


def _letters(name: str) -> list[str]:
    return _WORD.findall(re.sub(r"\d", " ", name))
