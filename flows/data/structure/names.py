"""What a column's name says about its part in a split."""

import re
import unicodedata


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


IDS = _set("id uuid guid uid identifier")
NUMBERINGS = _set("no nr num number code key ref hash name nummer numero codigo")
INDIVIDUALS = _set(
    "patient subject subj participant respondent person individual customer cust client user member student pupil "
    "employee worker player speaker driver borrower donor household family account animal mouse rat cow child mrn "
    "paciente paziente patienten cliente kunde kunden usuario utilisateur teilnehmer proband persona personne"
)
"""Those that have a few rows each, and that a model meets for the first time."""
PLACES = _set(
    "group cluster school hospital clinic site centre center store shop company firm farm plot station device machine "
    "sensor unit engine vehicle session batch lot trial case order invoice encounter admission episode"
)
"""Their names are ordinary categories. Their numbers are ids."""
KINDS = _set(
    "type kind category cat class status state level grade gender sex country region zip postal currency language "
    "colour color size segment channel method mode reason source weather season month weekday day hour year"
)
"""An id of one of these is the code of a level, which new rows will have too."""

CALENDAR = _set(
    "date datetime dt dte dteday time timestamp ts ds day week month quarter year yr period stamp utc "
    "datum zeit zeitpunkt zeitstempel tag jahr fecha hora dia data jour annee"
)
FILLERS = _set("of on at the de del di du am local")
EVENTS = _set(
    "order ordered visit visited transaction trans txn purchase purchased sale sales sold event observed observation "
    "measured measurement recorded record logged log review invoice admission admitted booking booked pickup trip "
    "sample sampled collected collection report reported posted sent payment paid claim snapshot survey created "
    "application applied call match game flight session encounter exam test inspection incident"
)
TRAITS = _set(
    "birth birthday birthdate born dob bday death died dod hire hired join joined joining signup signed registered "
    "registration enrolled enrollment enrolment since founded established built construction manufactured manufacture "
    "release released opened expiry expires expiration expire due valid until maturity first last earliest latest "
    "previous prev next anniversary graduation graduated marriage married licence license updated modified "
    "naissance nacimiento nascimento nascita"
)
"""A date with one of these words describes the row's subject."""
_BIRTH = re.compile("birth|gebur|geboorte|geboren|fodsel|urodz|рожд|出生|生年|生日")
_GLUED = re.compile(f"^({'|'.join(sorted(INDIVIDUALS | PLACES | EVENTS | TRAITS))})(id|no|nr|num|nummer|date|time)$")


def words(name: str) -> list[str]:
    """In lower case, without accents or numbers: `PatientID` and `patientid` both give patient and id."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    found = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower())
    split = [part for word in found for part in _GLUED.sub(r"\1 \2", word).split()]
    return ["birth" if _BIRTH.search(word) else word for word in split if word not in FILLERS]
