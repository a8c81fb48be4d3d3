"""Dates as text, each with the moment that it means."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from babel.dates import format_date

from nikcore.dates import last_year_of, local_to_utc, parse_date, zone_in


def moment(text, *last_year):
    return pd.Timestamp(parse_date(text, *last_year)[0], unit="s")


@pytest.mark.parametrize(
    "text",
    [
        "2023-06-28 10:33:00 CEST",
        "28.06.2023 10:33 MESZ",
        "28. Juni 2023 um 10:33 Uhr (MESZ)",
        "6/28/2023 4:33 AM EDT",
        "Jun 28, 2023 at 1:33 AM PT",
        "2023-06-28 14:03 IST",
        "2023-06-28 17:33:00 Asia/Tokyo",
        "2023-06-28T10:33:00+02:00[Europe/Berlin]",
        "2023-06-28 10:33:00 +0200 CEST",
        "2023-06-28 10:33 UTC+2",
        "Wed Jun 28 09:33:00 BST 2023",
        "Wed Jun 28 2023 10:33:00 GMT+0200 (Central European Summer Time)",
        "28/Jun/2023:08:33:00 +0000",
        "28JUN2023:08:33:00",
    ],
)
def test_times_are_converted_to_utc(text):
    assert pd.Timestamp(np.fmax(*parse_date(text)), unit="s") == pd.Timestamp("2023-06-28 08:33")


def test_a_zone_is_named_so_that_its_summer_time_is_known():
    zones = {"CEST": "Europe/Berlin", "America/Lima": "America/Lima", "-0330": "-03:30", "JST": "+09:00", "Z": "UTC"}
    assert {zone: zone_in(f"2023-06-28 10:33 {zone}") for zone in zones} == zones
    assert zone_in("2023-06-28 10:33") == ""


LANGUAGES = "de de_AT fr es pt it nl ro da nb sv fi pl cs hu el tr ru uk id hi ja ko zh"


@pytest.mark.parametrize("language", LANGUAGES.split())
def test_every_month_of_a_language(language):
    for day in (date(2023, month, 23) for month in range(1, 13)):
        for form in ("medium", "long", "full"):
            assert moment(text := format_date(day, form, language)).date() == day, text


@pytest.mark.parametrize(
    "text",
    ["2023年3月", "2023년 3월", "03/2023", "3-2023", "03.2023", "2023/3", "2023M03", "Mar-23", "Mrz 2023", "2023 Mar"],
)
def test_a_month_is_its_first_day(text):
    assert moment(text) == pd.Timestamp("2023-03-01")


def test_a_weekday_in_another_language_is_passed_over():
    assert {moment(text) for text in ("Dienstag, 4. Juli 2023", "mar. 4 juil. 2023")} == {pd.Timestamp("2023-07-04")}


@pytest.mark.parametrize("text", ["PRO-2020", "Room 2020", "Jun 23", "1/1000", "1.2.10", "2023-06-28 10:33 Mars/Base"])
def test_what_is_no_date(text):
    assert np.isnan(parse_date(text)).all()


NOW = date.today().year


@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("dob", NOW - 99, NOW - 85),
        ("Geburtsdatum", NOW - 95, NOW - 1),
        ("joined", NOW - 81, NOW - 58),
        ("since", NOW - 96, NOW - 18),
        ("ordered", NOW - 3, NOW),
        ("ends", NOW + 1, NOW + 30),
        ("maturity", NOW + 15, NOW + 45),
    ],
)
def test_years_of_two_digits_get_their_century(name, first, last):
    texts = [f"23/05/{year % 100:02}" for year in range(first, last + 1)]
    last_year = last_year_of(name, texts)
    assert [moment(text, last_year).year for text in texts] == list(range(first, last + 1))


def test_years_of_four_digits_give_the_century_of_later_ones_with_two():
    assert moment("23/05/48", last_year_of("built", ["1931-01-01", "1990-01-01", "9999-12-31"])).year == 1948
    assert moment("23/05/48", last_year_of("sold", ["2020-01-01", "2024-01-01"])).year == 2048


@pytest.mark.parametrize(
    ("zone", "clock", "utc"),
    [
        ("Europe/Berlin", "2025-07-01T12:00", "2025-07-01T10:00"),
        ("Europe/Berlin", "2025-10-26T02:30", "2025-10-26T01:30"),
        ("Europe/Berlin", "2025-03-30T02:30", "2025-03-30T01:30"),
        ("-0330", "2025-01-01T00:00", "2025-01-01T03:30"),
        ("+09", "9999-12-31T23:00", "9999-12-31T14:00"),
    ],
)
def test_local_times_follow_their_zones_rules(zone, clock, utc):
    clock, utc = (np.array([time], "datetime64[s]").astype(float) for time in (clock, utc))
    assert local_to_utc(clock, zone) == utc
