"""Settling what 1,234 and 01/02/2024 mean: by a flag, by the column, by the file, by habit, or not at all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ..options import ReadOptions
from ..table import Block, Table, is_text
from ..text import quoted
from .dates import read_dates
from .numbers import Readings, read_numbers

_EVIDENCE_ROWS = 2000


@dataclass(frozen=True)
class _Question:
    read: Callable[[pa.Array], Readings]
    option: str
    answers: tuple[Any, Any]
    meanings: tuple[str, str]

    @property
    def way_out(self) -> str:
        flag = "--" + self.option.replace("_", "-")
        return f"{flag} {self.answers[0]} or {flag} {self.answers[1]}"


_QUESTIONS = {
    "number": _Question(read_numbers, "decimal", (".", ","), ("a decimal point", "a decimal comma")),
    "date": _Question(read_dates, "date_order", ("dmy", "mdy"), ("the day first", "the month first")),
}


class Conventions:
    """The decimal mark and date order of each column of one table, held steady from block to block."""

    def __init__(self, table: Table, options: ReadOptions, habits: dict[str, Any]) -> None:
        """`habits` are the conventions that columns had in training."""
        self._table, self._options, self._habits = table, options, habits
        self._any_habits = set(habits.values())
        self._of_file: dict[str, Any] = {}
        self._relied_on: set[str] = set()
        self._noted: set[str] = set()
        self.of_column: dict[str, Any] = {}

    def values(self, name: str, kind: str, readings: Readings, block: Block, cells: pa.Array) -> np.ndarray:
        question = _QUESTIONS[kind]
        ambiguous = np.flatnonzero(readings.ambiguous)
        shown = {answer for answer, seen in zip(question.answers, readings.evidence, strict=True) if seen}
        given = getattr(self._options, question.option)
        if len(ambiguous):
            self._relied_on.add(name)
        if name in self.of_column:
            shown.add(self.of_column[name])
        if given:
            answer = given
        elif len(shown) == 1:
            answer = shown.pop()
        elif shown and name in self._relied_on:
            raise self._mixed(name, question, readings, block, cells)
        elif len(ambiguous):
            row = int(ambiguous[0])
            answer = self._guess(name, kind, block, cells[row].as_py(), int(block.row_numbers[row]))
        else:
            return readings.values(prefer_second=False)
        self.of_column[name] = answer
        return readings.values(prefer_second=answer == question.answers[1])

    def _guess(self, name: str, kind: str, block: Block, cell: str, row: int) -> Any:
        question, table = _QUESTIONS[kind], self._table
        if kind not in self._of_file:
            self._of_file[kind] = _shown_by_columns(block, question)
        habits = self._any_habits.intersection(question.answers)
        habit = self._habits.get(name) or (habits.pop() if len(habits) == 1 else None)
        if self._of_file[kind]:
            answer, why = self._of_file[kind], "as other columns have"
        elif kind == "number" and table.separator == "," and (habit != "," or "." in cell):
            answer, why = ".", "as is usual between commas"
        elif habit:
            answer, why = habit, "as in training"
        elif "." in cell and (kind == "number" or cell.count(".") >= 2):
            answer, why = question.answers[0], "as is usual"
        else:
            raise InputError(
                f"{table.name}, {table.at(row)}: {quoted(cell)} in column {quoted(name)} can be read with "
                f"{' or with '.join(question.meanings)}, and nothing in the file tells which. Give {question.way_out}"
            )
        # A point read as a decimal point surprises nobody, unless semicolons hint at a decimal comma.
        obvious = answer == "." and "." in cell and (table.separator != ";" or why != "as is usual")
        if not obvious and kind not in self._noted:
            self._noted.add(kind)
            table.notes.append(
                f"{quoted(cell)} in column {quoted(name)}, and cells like it, were read with "
                f"{question.meanings[question.answers.index(answer)]}, {why}. To choose, give {question.way_out}"
            )
        return answer

    def _mixed(self, name: str, question: _Question, readings: Readings, block: Block, cells: pa.Array) -> InputError:
        examples = []
        for reading, meaning in zip((readings.second, readings.first), question.meanings, strict=True):
            if len(rows := np.flatnonzero(np.isnan(reading) & readings.readable)):
                place = self._table.at(block.row_numbers[rows[0]])
                examples.append(f"{quoted(cells[int(rows[0])].as_py())} ({place}) has {meaning}")
        return InputError(
            f"{self._table.name}: in column {quoted(name)}, {' but '.join(examples)}, and other cells were or can be "
            f"read the other way. Write them all alike, or give {question.way_out}"
        )


def _shown_by_columns(block: Block, question: _Question) -> Any:
    shown = set()
    for column in filter(is_text, block.columns):
        readings = question.read(column[:_EVIDENCE_ROWS])
        if (readings.readable | readings.empty).mean() > 0.9:
            shown |= {answer for answer, seen in zip(question.answers, readings.evidence, strict=True) if seen}
    return shown.pop() if len(shown) == 1 else None
