"""What a column's name says about its part in a split."""

import re
import unicodedata


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


IDS = _set("id uuid guid uid identifier")
NUMBERINGS = _set("no nr num nbr number code key ref hash name email nummer numero codigo")
INDIVIDUALS = _set(
    "patient subject subj participant respondent person individual customer cust client user member student pupil "
    "employee worker player athlete speaker driver borrower donor household family account acct visitor guest "
    "volunteer rater reviewer author teacher instructor doctor physician mother infant baby child animal mouse rat "
    "cow dog pig bird mrn email login paciente paziente patienten cliente kunde kunden klant usuario utilisateur "
    "teilnehmer proband persona personne"
)
"""Those that have a few rows each, and that a model meets for the first time."""
PLACES = _set(
    "group cluster school hospital clinic site centre center store shop company firm farm plot station device machine "
    "sensor unit engine vehicle session batch lot case order invoice encounter admission policy card loan specimen "
    "route entity"
)
"""Their names are ordinary categories. Their numbers are ids."""
KINDS = _set(
    "type kind category cat class label status state level grade gender sex race education occupation role position "
    "title department dept industry sector brand make model genre species plan country region zip zipcode "
    "postal postcode currency language colour color size segment channel method mode reason source disposition "
    "weather season month weekday day hour year"
)
"""An id of one of these is the code of a level, which new rows will have too."""

CALENDAR = _set(
    "date datetime dt dte dteday time timestamp timestep ts ds day week month quarter year yr period stamp utc "
    "datum zeit zeitpunkt zeitstempel tag jahr fecha hora dia data jour annee дата 日付 日期"
)
FILLERS = _set("of on at the de del di du am local")
EVENTS = _set(
    "order ordered visit visited transaction trans txn purchase purchased sale sales sold event observed observation "
    "measured measurement recorded record logged log review invoice admission admitted booking booked pickup trip "
    "sample sampled collected collection report reported posted sent payment paid claim snapshot survey created "
    "application applied call match game flight session encounter exam test inspection incident appointment contact "
    "checkin arrival shipped delivery delivered reading trade"
)
TRAITS = _set(
    "birth born death died dod hire hired doj join joined joining signup registered registration enrolled enrollment "
    "enrolment onboarded employment tenure membership subscription since founded founding established incorporation "
    "inception built build construction manufacture install installed installation commissioned release expiry "
    "expires expiration expire exp due valid until before renewal warranty maturity first last earliest latest "
    "previous prev next anniversary graduation graduated marriage married wedding retirement licence license "
    "eintrittsdatum embauche"
)
"""A date with one of these words describes the row's subject."""
MILESTONES = _set(
    "start started end ended open opened signed released manufactured updated modified effective activation activated "
    "acquired diagnosis diagnosed moved"
)
"""These date the row in a log of tickets or trips, and its subject in a table of accounts or staff."""

_BIRTH = re.compile(
    "birth|brth|^(dob|bday|bdate|geb)$|gebur|geboorte|geboren|naissance|nacimiento|nascimento|nascita|fodsel|urodz|рожд"
    "|出生|生年|生日"
)
_NOUNS = "|".join(sorted(INDIVIDUALS | PLACES | EVENTS | TRAITS | MILESTONES))
_GLUED = re.compile(f"^({_NOUNS})(id|no|nr|num|nummer|name|date|time)$|^(id)({_NOUNS}|code)$")
_WORDS_IN_ID = re.compile(r"(ai|oi|[aeo]li|aci|[aei]pi|[lq]ui|[abg]ri|[aiu]mi|rbi|igi|[aio]vi|^[bklm]i)d$")
"""Such as paid, valid, acid, lipid, fluid and grid."""


def words(name: str) -> list[str]:
    """In lower case, without accents or numbers: `PatientID` and `patientid` both give patient and id."""
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    plain = re.sub(r"\b(\w)\.(?=\w\b)", r"\1", plain.replace("#", " no "))  # as in D.O.B.
    found = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower().replace("sign_up", "signup"))
    split = [part for word in found for part in _GLUED.sub(r"\1 \2 \3 \4", word).split()]
    return ["birth" if _BIRTH.search(word) else word for word in split if word not in FILLERS]


def hints_at_an_id(said: list[str]) -> bool:
    """As `pid`, `serial_number`, `numero_client` and `顧客番号` do. Such a name may also be a count's or a level's."""
    last = said[-1] if said else ""
    return (
        bool(set(said) & IDS)
        or bool(re.search("id$|nummer$|番号|编号|編號", last) and not _WORDS_IN_ID.search(last))
        or last in NUMBERINGS - {"code", "name"}
        or (last in INDIVIDUALS and len(said) == 2 and said[0] in NUMBERINGS)
    )
