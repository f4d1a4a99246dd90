"""The vocabulary of the bundled corpus: glosses and their English equivalents."""

from typing import NamedTuple


class Phrase(NamedTuple):
    """A gloss sequence and its English translation."""

    gloss: str
    english: str


class Subject(NamedTuple):
    """A subject phrase with its agreement features and its reflexive pronoun, if any."""

    gloss: str
    english: str
    person: int = 3
    plural: bool = False
    reflexive: str = ""


class Verb(NamedTuple):
    """A verb gloss with its English inflections and its permitted aspects and complements."""

    gloss: str
    base: str
    singular: str
    past: str
    participle: str
    progressive: str
    aspects: tuple[str, ...]
    complements: tuple[Phrase, ...]


EMPTY_PHRASE = Phrase("", "")


def _parse_phrases(
    entries: str, gloss_template: str = "{}", english_template: str = "{}"
) -> tuple[Phrase, ...]:
    """Parse `entries` such as `BOOK, TEACH+AGENT=teacher`. English defaults to lowercased gloss."""
    pairs = (entry.strip().partition("=") for entry in entries.split(","))
    return tuple(
        Phrase(gloss_template.format(sign), english_template.format(words or sign.lower()))
        for sign, _, words in pairs
    )


def _parse_proper_nouns(
    names: str, gloss_template: str, english_template: str = "{}"
) -> tuple[Phrase, ...]:
    return tuple(
        Phrase(gloss_template.format(name.upper()), english_template.format(name))
        for name in names.split()
    )


def _build_noun_phrases(nouns: str, adjectives: str) -> tuple[Phrase, ...]:
    """Return `nouns` with each possessor or each of `adjectives`, and equally often unmodified."""
    modified_phrases = [
        phrase
        for possessor in POSSESSORS
        for phrase in _parse_phrases(nouns, f"{possessor.gloss} {{}}", f"{possessor.english} {{}}")
    ]
    for adjective in adjectives.split():
        modified_phrases += _parse_phrases(
            nouns, f"{{}} DESC-{adjective}", f"the {adjective.lower()} {{}}"
        )
    unmodified_phrases = _parse_phrases(nouns, english_template="the {}")
    return (
        *modified_phrases,
        *unmodified_phrases * (len(modified_phrases) // len(unmodified_phrases)),
    )


def _parse_verbs(
    entries: str, aspects: tuple[str, ...], complements: tuple[Phrase, ...] = (EMPTY_PHRASE,)
) -> tuple[Verb, ...]:
    """Parse `entries` such as `WAKE-UP woke woken waking`. A verb without forms is regular."""
    verbs = []
    for entry in entries.split(","):
        gloss, *forms = entry.split()
        base, *particle = gloss.lower().split("-")
        stem = base.removesuffix("e")
        singular = base + ("es" if base.endswith(("ch", "sh", "x", "o")) else "s")
        forms = [base, singular, *(forms or [f"{stem}ed", f"{stem}ed", f"{stem}ing"])]
        base, singular, past, participle, progressive = (
            " ".join([form, *particle]) for form in forms
        )
        verbs.append(
            Verb(gloss, base, singular, past, participle, progressive, aspects, complements)
        )
    return tuple(verbs)


# Pointing signs have no gender. `IX-3P` is always "he", so that each line has one translation.
POINTING_SUBJECTS = (
    Subject("IX-1P", "I", 1, reflexive="myself"),
    Subject("IX-2P", "you", 2, plural=True, reflexive="yourself"),
    Subject("IX-3P", "he", 3, reflexive="himself"),
)
PRONOUNS = (
    Subject("X-SHE", "she"),
    Subject("X-WE", "we", 1, plural=True),
    Subject("X-THEY", "they", plural=True),
)
RECIPIENTS = {1: "me", 2: "you", 3: "him"}
POSSESSORS = _parse_phrases("POSS-1P=my, POSS-2P=your, POSS-3P=his")

NAMES = _parse_proper_nouns(
    """John Mary Anna Ben Carla David Emma Frank Grace Henry Iris Jack Kate Leo Maya Nina Oscar
    Paul Quinn Rosa Sam Tom Uma Victor Wendy Xavier Yusuf Zoe Alice Bruno Chen Diego Elena Farid
    Gina Hugo Ivan Julia Kofi Laura Marco Noah Olga Priya Ravi Sofia Tara Omar""",
    "fs-{}",
)
_WORKERS = _parse_phrases(
    """TEACH+AGENT=teacher, LEARN+AGENT=student, DRIVE+AGENT=driver, PAINT+AGENT=painter,
    WRITE+AGENT=writer, DANCE+AGENT=dancer, WORK+AGENT=worker, DOCTOR, NURSE""",
    english_template="the {}",
)
_RELATIVES = tuple(
    Phrase(f"{possessor.gloss} {relative.gloss}", f"{possessor.english} {relative.english}")
    for possessor in POSSESSORS
    for relative in _parse_phrases(
        "MOTHER, FATHER, SISTER, BROTHER, FRIEND, GIRL+FRIEND=girlfriend"
    )
)
PEOPLE = _WORKERS + _RELATIVES
VEHICLES = _build_noun_phrases("CAR, TRUCK, VAN", "RED BLUE OLD NEW")

FEELINGS = _parse_phrases(
    "HUNGRY, THIRSTY, TIRED, HAPPY, SAD, SICK, BUSY, ANGRY, COLD, LATE, NERVOUS, EXCITED"
)
LOCATIONS = _parse_phrases(
    """HOME=at home, SCHOOL=at school, PARK=in the park, LIBRARY=in the library,
    OFFICE=in the office, KITCHEN=in the kitchen, GARDEN=in the garden, HOTEL=at the hotel""",
    gloss_template="LOC-{}",
)
_CITIES = "Boston Chicago Denver Seattle Austin Toronto"
_DESTINATIONS = _parse_proper_nouns(_CITIES, "ns-{}", "to {}") + _parse_phrases(
    "HOME, SCHOOL=to school, PARK=to the park, LIBRARY=to the library, STORE=to the store"
)
_FOOD = _parse_phrases("RICE, SOUP, FISH, PASTA, CHICKEN, BREAKFAST, LUNCH, DINNER")
_DRINKS = _parse_phrases("WATER, COFFEE, TEA, MILK, APPLE+JUICE=apple juice")
_TEXTS = _build_noun_phrases("BOOK, LETTER, STORY", "OLD NEW")
_OBJECTS = _build_noun_phrases(
    "BOOK, KEY, PHONE, BAG, BALL, NOTE+BOOK=notebook", "RED BLUE OLD NEW"
)

_NON_ITERATIVE_ASPECTS = ("FINISH", "CONT", "HABITUAL")
_EVENT_ASPECTS = (*_NON_ITERATIVE_ASPECTS, "REPEATED", "++")
_ACTIVITY_ASPECTS = (*_EVENT_ASPECTS, "DURATIVE")

INTRANSITIVE = (
    *_parse_verbs(
        """WAKE-UP woke woken waking, GET-UP got gotten getting, STAND-UP stood stood standing,
        SIT-DOWN sat sat sitting, LIE-DOWN lay lain lying, FALL-DOWN fell fallen falling""",
        ("FINISH", "CONT", "REPEATED", "++"),
    ),
    *_parse_verbs(
        """WORK, PLAY, DANCE, WAIT, WALK, COOK, SLEEP slept slept sleeping, RUN ran run running,
        EAT ate eaten eating, READ read read reading""",
        (*_NON_ITERATIVE_ASPECTS, "DURATIVE"),
    ),
)
WITH_COMPLEMENT = (
    *_parse_verbs(
        "WAKE-UP woke woken waking, GET-UP got gotten getting",
        ("FINISH", "HABITUAL"),
        _parse_phrases("EARLY, LATE", "DESC-{}"),
    ),
    *_parse_verbs("EAT ate eaten eating, COOK", _NON_ITERATIVE_ASPECTS, _FOOD),
    *_parse_verbs(
        "DRINK drank drunk drinking, BUY bought bought buying", _NON_ITERATIVE_ASPECTS, _DRINKS
    ),
    *_parse_verbs("READ read read reading", _ACTIVITY_ASPECTS, _TEXTS),
    *_parse_verbs("WRITE wrote written writing", ("FINISH", "CONT"), _TEXTS),
    *_parse_verbs("LOOK-FOR, USE", _ACTIVITY_ASPECTS, _OBJECTS),
    *_parse_verbs("PICK-UP, PUT-DOWN put put putting", _EVENT_ASPECTS, _OBJECTS),
    *_parse_verbs("WASH, FIX, PAINT, DRIVE drove driven driving", _EVENT_ASPECTS, VEHICLES),
    *_parse_verbs(
        "GO went gone going, WALK, DRIVE drove driven driving", _EVENT_ASPECTS, _DESTINATIONS
    ),
)
STATIVE = (
    *_parse_verbs("LIKE, WANT, NEED", (), _FOOD + _DRINKS),
    *_parse_verbs("WANT, NEED, SEE saw seen seeing", (), _OBJECTS),
    *_parse_verbs("KNOW knew known knowing, LIKE, LOVE", (), NAMES),
    *_parse_verbs("LIVE", (), _parse_proper_nouns(_CITIES, "ns-{}", "in {}")),
    *_parse_verbs("KNOW knew known knowing, UNDERSTAND understood understood understanding", ()),
)
# Directional verbs move from the subject's locus to the recipient's, and agree with both.
DIRECTIONAL = (
    *_parse_verbs(
        "HELP, ASK, VISIT, CALL, TEACH taught taught teaching, PAY paid paid paying", _EVENT_ASPECTS
    ),
    *_parse_verbs(
        """GIVE gave given giving, SHOW showed shown showing, SEND sent sent sending,
        BRING brought brought bringing""",
        _NON_ITERATIVE_ASPECTS,
        _OBJECTS,
    ),
)
# A classifier handshape denotes the moving entity: 1 for a person, 3 for a vehicle.
PERSON_MOTION_VERBS = _parse_verbs(
    "WALK-AWAY, TURN-AROUND, COME-BACK came come coming", _EVENT_ASPECTS
)
VEHICLE_MOTION_VERBS = _parse_verbs(
    "STOP stopped stopped stopping, TURN-AROUND, SLOW-DOWN, BACK-UP", _EVENT_ASPECTS
)
