"""The flags that say how a table is read, shared by every command that reads one."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

if TYPE_CHECKING:
    from ..data.options import ReadOptions

_COLUMNS = Group.create_ordered("Columns")
_FORMAT = Group.create_ordered("File format (detected unless given)")
_LIMITS = Group.create_ordered("Limits")
ENCODER_HELP = "A pretrained model for text or pictures: its name on the Hugging Face hub, a folder, or pixels."


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class FormatFlags:
    """The flags of a command that reads a table and needs no label."""

    header: Annotated[
        bool | None, Parameter(group=_FORMAT, negative="--no-header", help="Whether the first row names the columns.")
    ] = None
    skip_rows: Annotated[int | None, Parameter(group=_FORMAT, help="Number of lines above the table.")] = None
    separator: Annotated[str | None, Parameter(group=_FORMAT, help="One character, tab or space.")] = None
    decimal: Annotated[Literal[".", ","] | None, Parameter(group=_FORMAT, help="The decimal mark.")] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Parameter(group=_FORMAT, help="Whether 01/02/2024 has the day or month first.")
    ] = None
    encoding: Annotated[str | None, Parameter(group=_FORMAT, help="Text encoding, such as cp1252.")] = None
    sheet: Annotated[str | None, Parameter(group=_FORMAT, help="Name or number of a workbook's sheet.")] = None
    max_file_mb: Annotated[int | None, Parameter(group=_LIMITS, help="Largest unpacked size (2048).")] = None
    max_columns: Annotated[int | None, Parameter(group=_LIMITS, help="Most columns (25000).")] = None

    def given(self) -> dict[str, Any]:
        """The flags that were typed, by their names in `ReadOptions`, to lay over settings from a file."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def options(self) -> ReadOptions:
        from ..data.options import ReadOptions

        return ReadOptions.of(self.given())


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ReadFlags(FormatFlags):
    """The flags of a command that reads a labelled table."""

    label: Annotated[
        str | None, Parameter(group=_COLUMNS, help="Name or number of the column to predict (the last).")
    ] = None
    drop: Annotated[
        list[str] | None, Parameter(group=_COLUMNS, negative=(), help="Columns to leave out, separated by commas.")
    ] = None
    keep: Annotated[
        list[str] | None, Parameter(group=_COLUMNS, negative=(), help="Columns to use even if they look like ids.")
    ] = None
    categorical: Annotated[
        list[str] | None, Parameter(group=_COLUMNS, negative=(), help="Columns whose numbers are codes, not amounts.")
    ] = None
    group: Annotated[str | None, Parameter(group=_COLUMNS, help="Column whose rows stay together (detected).")] = None
    time: Annotated[str | None, Parameter(group=_COLUMNS, help="Column by which to test on later rows (detected).")] = (
        None
    )
    shuffle: Annotated[
        bool | None, Parameter(group=_COLUMNS, help="Split at random, even if an id repeats or the rows have dates.")
    ] = None
    weight: Annotated[str | None, Parameter(group=_COLUMNS, help="Column that says how much each row counts.")] = None
    task: Annotated[
        Literal["classification", "regression"] | None, Parameter(group=_COLUMNS, help="What the label is (detected).")
    ] = None
    encoder: Annotated[str | None, Parameter(group=_COLUMNS, help=ENCODER_HELP)] = None
    max_classes: Annotated[int | None, Parameter(group=_LIMITS, help="Most classes (1000).")] = None


NO_FORMAT_FLAGS = FormatFlags()
NO_READ_FLAGS = ReadFlags()
