"""Settling what 1,234 and 01/02/2024 mean: by a flag, by the column, by the file, by habit, or not at all."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ..options import ReadOptions
from ..table import Block, FileStart, Table, is_text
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
    """The decimal mark and date order of each column of each file, held steady from block to block."""

    def __init__(self, table: Table, options: ReadOptions, habits: dict[str, Any], *, settled: bool) -> None:
        """`habits` are the conventions that columns had in training or, with `settled`, in other rows of this table."""
        self._table, self._options, self._habits, self._settled = table, options, habits, settled
        self._any_habits = set(habits.values())
        self._of_file: dict[tuple[FileStart, str], Any] = {}
        self._shown: dict[str, dict[FileStart, dict[Any, str]]] = defaultdict(dict)
        """For each column and file, the conventions that its cells show, each with such a cell."""
        self._relied_on: dict[str, dict[FileStart, Any]] = defaultdict(dict)
        self._noted: set[str] = set()

    def of_column(self, name: str) -> Any:
        """None unless all its files agree."""
        answers = set(self._relied_on[name].values()).union(*self._shown[name].values())
        return answers.pop() if len(answers) == 1 else None

    def values(self, name: str, kind: str, readings: Readings, block: Block, cells: pa.Array) -> np.ndarray:
        question, relied_on = _QUESTIONS[kind], self._relied_on[name]
        values, ambiguous = readings.values(prefer_second=False), readings.ambiguous
        files = self._files(block, apart=bool(ambiguous.any()))
        if given := getattr(self._options, question.option):
            relied_on.update(dict.fromkeys(files, given))
            return readings.values(prefer_second=given == question.answers[1])
        for answer, only in zip(question.answers, readings.evidence, strict=True):
            for file, rows in files.items():
                if only[rows].any() and answer not in (shown := self._shown[name].setdefault(file, {})):
                    shown[answer] = self._cell(block, cells, rows.start + int(only[rows].argmax()))
        for file, rows in files.items():
            if not ambiguous[rows].any() and file not in relied_on:
                continue
            known = relied_on.get(file) or (self._habits.get(name) if self._settled else None)
            if len(answers := {*self._shown[name].get(file, ()), known} - {None}) > 1:
                raise self._mixed(name, question, self._shown[name][file])
            first = rows.start + int(ambiguous[rows].argmax())
            relied_on[file] = answers.pop() if answers else self._guess(name, kind, file, block, rows, cells, first)
            if relied_on[file] == question.answers[1]:
                values[rows] = np.where(ambiguous[rows], readings.second[rows], values[rows])
        return values

    def _files(self, block: Block, *, apart: bool) -> dict[FileStart, slice]:
        """The rows of each file, unless they need not be told `apart`."""
        starts = self._table.files or [FileStart(0, self._table.name, self._table.place, self._table.separator)]
        if not len(block) or len(starts) == 1:
            return {starts[0]: slice(0, len(block))}
        first, last = (bisect_left(starts, (row,)) - 1 for row in block.row_numbers[[0, -1 if apart else 0]])
        starts = starts[first : last + 1]
        edges = [0, *np.searchsorted(block.row_numbers, [start.after for start in starts[1:]], "right"), len(block)]
        return {start: slice(*ends) for start, ends in zip(starts, pairwise(edges), strict=True)}

    def _cell(self, block: Block, cells: pa.Array, row: int) -> str:
        return f"{quoted(cells[row].as_py())} ({self._table.at(block.row_numbers[row])})"

    def _guess(
        self, name: str, kind: str, file: FileStart, block: Block, rows: slice, cells: pa.Array, row: int
    ) -> Any:
        question, table, cell = _QUESTIONS[kind], self._table, cells[row].as_py()
        if (file, kind) not in self._of_file:
            self._of_file[file, kind] = _shown_by_columns([column[rows] for column in block.columns], question)
        alike = {
            answer
            for other, shown in self._shown[name].items()
            if other.separator == file.separator
            for answer in shown
        }
        habits = self._any_habits.intersection(question.answers)
        habit = self._habits.get(name) or (habits.pop() if len(habits) == 1 else None)
        if len(alike) == 1 and self._of_file[file, kind] in (None, *alike):
            return alike.pop()
        if self._of_file[file, kind]:
            answer, why = self._of_file[file, kind], "as other columns have"
        elif kind == "number" and file.separator == "," and (habit != "," or "." in cell):
            answer, why = ".", "as is usual between commas"
        elif habit and not alike:
            answer, why = habit, "as in training"
        elif "." in cell and (file.separator != ";" if kind == "number" else cell.count(".") >= 2) and not alike:
            answer, why = question.answers[0], "as is usual"
        else:
            raise InputError(
                f"{table.name}, {table.at(block.row_numbers[row])}: {quoted(cell)} in column {quoted(name)} can be "
                f"read with {' or with '.join(question.meanings)}, and nothing in the file tells which. Give "
                f"{question.way_out}"
            )
        obvious = answer == "." and "." in cell
        if not obvious and kind not in self._noted:
            self._noted.add(kind)
            table.notes.append(
                f"{quoted(cell)} in column {quoted(name)}, and cells like it, were read with "
                f"{question.meanings[question.answers.index(answer)]}, {why}. To choose, give {question.way_out}"
            )
        return answer

    def _mixed(self, name: str, question: _Question, shown: dict[Any, str]) -> InputError:
        meanings = zip(question.answers, question.meanings, strict=True)
        examples = " but ".join(f"{shown[answer]} has {meaning}" for answer, meaning in meanings if answer in shown)
        return InputError(
            f"{self._table.name}: in column {quoted(name)}, {examples}, and other cells were or can be "
            f"read the other way. Write them all alike, or give {question.way_out}"
        )


def _shown_by_columns(columns: list[pa.Array], question: _Question) -> Any:
    shown = set()
    for column in filter(is_text, columns):
        glimpse = question.read(column[:20])  # spares reading every word of every file as a date
        readings = question.read(column[:_EVIDENCE_ROWS]) if (glimpse.readable | glimpse.empty).any() else glimpse
        if (readings.readable | readings.empty).mean() > 0.9:
            shown |= {answer for answer, only in zip(question.answers, readings.evidence, strict=True) if only.any()}
    return shown.pop() if len(shown) == 1 else None
