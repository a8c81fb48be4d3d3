"""What a user can say about how a table is read. Everything left unsaid is detected."""

import codecs
import difflib
import os
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from ..errors import InputError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def _folder_as_text(value: Any) -> Any:
    return os.path.abspath(os.path.expanduser(value)) if isinstance(value, os.PathLike) else value


EncoderName = Annotated[str, Field(min_length=1), BeforeValidator(_folder_as_text)]


class ReadOptions(BaseModel):
    """Roles of columns, overrides of the detected format, and limits."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    label: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    shuffle: bool = False
    weight: str | None = None
    task: Literal["classification", "regression"] | None = None
    encoder: EncoderName | None = None

    header: bool | None = None
    skip_rows: int | None = Field(default=None, ge=0)
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    encoding: str | None = None
    sheet: str | None = None

    max_file_mb: int = Field(default=2048, ge=1)
    max_columns: int = Field(default=25_000, ge=1)
    max_classes: int = Field(default=1000, ge=2)

    @field_validator("drop", "keep", "categorical", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [str(name) if isinstance(name, tuple) else name for name in value]
        return (value,) if isinstance(value, str | int) else value

    @field_validator("label", "group", "time", "weight", mode="before")
    @classmethod
    def _two_level_name(cls, value: Any) -> Any:
        return str(value) if isinstance(value, tuple) else value

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None:
            return None
        value = _SEPARATOR_NAMES.get(value.lower(), value)
        if len(value) != 1 or value in "\"'\r\n":
            raise ValueError("give one character other than a quote, or one of tab, space, comma, semicolon, pipe")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        if value is None:
            return None
        try:
            "a".encode(value)
        except (LookupError, ValueError):
            raise ValueError(f"{value!r} is not a text encoding; try utf-8, utf-16, cp1252 or shift_jis") from None
        return codecs.lookup(value).name

    @classmethod
    def of(cls, values: dict[str, Any]) -> "ReadOptions":
        """From flags or keyword arguments. Raises InputError."""
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            name, problem = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                near = difflib.get_close_matches(name, cls.model_fields, 1)
                raise InputError(f"There is no option {name}. Try {', '.join(near or cls.model_fields)}.") from None
            raise InputError(f"--{name.replace('_', '-')}: {problem}.") from None

    def overrides(self, limit: str) -> bool:
        """Whether the user chose this limit, which also lifts the guesses that stand in for it."""
        return getattr(self, limit) != ReadOptions.model_fields[limit].default
