"""Counts omitted and added facts in PHOENIX-2014T translations, with a model-written table.

The table is independent of the models' learned coverage tables, and is not used in training.
To score models on a split:

    python benches/phoenix_facts.py dev runs/a runs/b
"""

import random
import re
import sys

import numpy as np

import gigr
from gigr.corpus import load_corpus
from gigr.evaluation import score

DAYS = [
    "montag",
    "dienstag",
    "mittwoch",
    "donnerstag",
    "freitag",
    "samstag",
    "sonntag",
    "uebermorgen",
    "wochenende",
]
MONTHS = "januar februar maerz april mai juni juli august september oktober november dezember"
LOCATIONS = """alpen bayer allgaeu sachsen thuering berlin brand eifel ruegen sylt skandinav
    frankreich schottland england polen daenemark russland italien spanien griechenland island
    europ"""
UNITS = ["ein", "zwei", "drei", "vier", "fuenf", "sechs", "sieben", "acht", "neun"]

GLOSS_SIDE, TEXT_SIDE = 0, 1
# By fact, the regular expressions that match it in a gloss and in a word of the text.
FACT_PATTERNS = {
    **{name: (name, f"(?<!zw){name}") for name in DAYS + LOCATIONS.split()},
    **{name: (f"^{name}$", f"^{name}(?!n)") for name in MONTHS.split()},
    "sued": ("sued", "sued"),
    "west": ("west(?!fal)", "west(?!fal)"),
    "nord": ("nord(?!see)", "no(e)?rd(?!see|rhein|fries|meer)"),
    "ost": ("(^|nord|sued)ost", "(^|nord|sued)o(e)?st(?!see|er)"),
    "mitte": ("^(mitte|zentrum)$", "^(mitte|mittler.*|zentrum|mittel(europ|deutsch).*)$"),
    "coast": ("kueste|meer|^see|nordsee|insel", "kueste|meer|see($|kueste)|insel"),
    "river": (
        "^fluss$|^rhein$|donau",
        "^fluess|rhein(?!land)|^(ems|donau|elbe|mains?|spree|mosel)$",
    ),
    "mountains": ("^berg", "^berge|bergland|gebirg|hochlage|gipfel"),
    "night": ("nacht$", "^na(e)?cht"),
    "rain": ("regen|^schauer|tropfen|nieder$", "regen|regn|^(?!zu).*schauer|tropfen|niederschl"),
    "snow": ("schnee|schnei", "schnee|schnei|flocken"),
    "sun": ("sonne", "sonne|sonnig"),
    "cloud": ("wolke|woelk", "wolk|woelk"),
    "thunder": ("gewitter|blitz|donner$", "gewitt|blitz|donner(t|$)"),
    "fog": ("nebel", "nebel|neblig"),
    "wind": ("^wind|wehen", "(?<!sch)wind|^weh|blaest|^boe"),
    "storm": ("sturm|orkan|boee", "stu(e)?rm|orkan"),
    "frost": ("frost|frier", "frost|frier"),
    "hail": ("hagel|graupel", "hagel|graupel"),
    "ice": ("glatt", "gla(e)?tt"),
    "cold": ("kalt|kuehl", "ka(e)?lt|kuehl|eisig"),
    "warm": ("warm|mild|heiss", "wa(e)?rm|mild|heiss(?!t)|hitze"),
    "minus": ("^minus", "^minus"),
}
# Pairs of facts where a word for either one is accepted for a gloss of the other.
EQUIVALENT_FACTS = [
    {"wind", "storm"},
    {"cold", "frost"},
    {"frost", "ice"},
    {"mountains", "alpen"},
    {"mountains", "eifel"},
    {"nord", "coast"},
    {"wochenende", "samstag"},
    {"wochenende", "sonntag"},
]
ORDINALS = {"erste": 1, "dritte": 3, "siebte": 7, "achte": 8}
NUMBERS = {"null": 0, "eins": 1, **{name: value for value, name in enumerate(UNITS[1:], 2)}}
NUMBERS |= {"zehn": 10, "elf": 11, "zwoelf": 12, "zwanzig": 20, "dreissig": 30, "vierzig": 40}
NUMBERS |= {f"{name}zehn": value for value, name in enumerate(UNITS[2:], 13)} | {"sechzehn": 16}
NUMBERS |= {"siebzehn": 17}


def split_words(line):
    """Return the case-folded words of `line`, with umlauts expanded and fingerspelling joined."""
    line = (
        line.replace("SECHSZEHN", "SECHZEHN")
        .replace("NORDRHEIN-", "")
        .replace("RHEIN-PFALZ", "PFALZ")
    )
    normalized = line.casefold().translate(str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"}))
    return re.findall(r"\w+", re.sub(r"\b(\w)\+(?=\w)", r"\1", normalized))


def extract_numbers(word):
    """Return the set of numbers in `word`.

    21 gives 1 and 20, and 15 gives 5 and 10, because a signer may sign a number or its parts.
    """
    if word.isdecimal():
        return {word}
    match = re.fullmatch(r"(?:(\w+?)und)?(\w+?)(?:s?te[nr]?|hundert)?", word)
    values = [1 if match[1] == "ein" else NUMBERS.get(match[1]), NUMBERS.get(match[2])]
    values += [value for name, value in ORDINALS.items() if word in (name, f"{name}n")]
    values = [value for value in values if value is not None]
    return {
        part for value in values for part in ((value - 10, 10) if 12 < value < 20 else (value,))
    }


def extract_facts(line, side):
    """Return the facts and numbers in `line`. `side` is `GLOSS_SIDE` or `TEXT_SIDE`."""
    words = split_words(line)
    facts = {
        name
        for name, patterns in FACT_PATTERNS.items()
        if any(re.search(patterns[side], word) for word in words)
    }
    return facts.union(*map(extract_numbers, words))


def find_missing_facts(expected, actual):
    """Return the facts of `expected` that have neither a match nor an equivalent in `actual`."""
    return {
        fact
        for fact in expected - actual
        if not any({fact, actual_fact} in EQUIVALENT_FACTS for actual_fact in actual)
    }


def find_fact_errors(glosses, text):
    """Return the facts of `glosses` that `text` omits, and the facts that `text` adds.

    The fact of a negated gloss is optional in `text`.
    """
    source_facts, text_facts = extract_facts(glosses, GLOSS_SIDE), extract_facts(text, TEXT_SIDE)
    required_facts = extract_facts(re.sub(r"neg-\S+", "", glosses), GLOSS_SIDE)
    text_facts |= {1} & source_facts if re.search(r"\bein(e[mn]?)?\b", text) else set()
    text_facts |= {"ost"} & source_facts if "ostsee" in text else set()
    text_facts |= {"mitte"} & source_facts if re.search("mittel(geb|meer)", text) else set()
    text_facts |= {0} & source_facts if "gefrierpunkt" in text else set()
    omissions = find_missing_facts(required_facts, text_facts)
    return omissions, find_missing_facts(text_facts, source_facts)


def generate_typed_lines(seed, line_count=200):
    """Return `line_count` distinct short gloss lines that imitate typed input, from `seed`."""
    rng, lines = random.Random(seed), set()
    glosses_by_slot = {
        "time": [day.upper() for day in DAYS[:7]] + ["HEUTE", "MORGEN", "NACHT"],
        "region": [
            "NORD",
            "SUED",
            "OST",
            "WEST",
            "NORDWEST",
            "SUEDOST",
            "NORDOST",
            "SUEDWEST",
            "ALPEN",
            "KUESTE",
            "BAYERN",
            "BERG",
        ],
        "weather": [
            "REGEN",
            "SCHNEE",
            "SONNE",
            "WOLKE",
            "NEBEL",
            "GEWITTER",
            "STURM",
            "WIND",
            "FROST",
            "WARM",
            "KALT",
            "KUEHL",
        ],
        "number": [
            "ZWEI",
            "DREI",
            "VIER",
            "FUENF",
            "SECHS",
            "SIEBEN",
            "ACHT",
            "NEUN",
            "ZEHN",
            "ELF",
            "ZWOELF",
            "VIERZEHN",
            "ZWANZIG",
        ],
    }
    templates = [
        "time weather",
        "region weather",
        "time region weather",
        "time weather time weather",
        "region weather region weather",
        "time number GRAD",
        "region number GRAD region number GRAD",
        "time MINUS number GRAD",
        "time region number BIS number GRAD",
        "time number GRAD time number GRAD",
    ]
    while len(lines) < line_count:
        slots = rng.choice(templates).split()
        glosses = [rng.choice(glosses_by_slot.get(slot, [slot])) for slot in slots]
        if len({*glosses} - {"GRAD"}) == len(glosses) - glosses.count("GRAD"):
            lines.add(" ".join(glosses))
    return sorted(lines)


def preserves_clause_grouping(glosses, text):
    """Return whether `text` does not interleave the facts of the two clauses of `glosses`."""
    clauses, words = np.array_split(glosses.split(), 2), split_words(text)
    clause_facts = [extract_facts(" ".join(clause), GLOSS_SIDE) for clause in clauses]
    unique_facts = [clause_facts[0] - clause_facts[1], clause_facts[1] - clause_facts[0]]
    clause_indices = [
        index
        for word in words
        for index in (0, 1)
        if extract_facts(word, TEXT_SIDE) & unique_facts[index]
    ]
    return clause_indices in (sorted(clause_indices), sorted(clause_indices, reverse=True))


def compute_auc(positive_scores, negative_scores):
    """Return the area under the ROC curve for `positive_scores` and `negative_scores`."""
    differences = np.subtract.outer(positive_scores, negative_scores)
    return (differences > 0).mean() + (differences == 0).mean() / 2


def compute_metrics(translator, corpus, split_name):
    """Return named metrics of `translator` on `corpus.splits[split_name]` and typed lines."""
    pairs = corpus.splits[split_name]
    results = translator.results(pairs.glosses)
    texts = [result.text for result in results]
    errors = [find_fact_errors(*pair) for pair in zip(pairs.glosses, texts, strict=True)]
    has_omission = np.array([bool(omissions) for omissions, _ in errors])
    has_addition = np.array([bool(additions) for _, additions in errors])
    has_error = has_omission | has_addition
    has_warning = np.array([bool(result.warnings) for result in results])
    confidence = np.array([result.confidence for result in results])
    typed_lines = [
        line
        for line in generate_typed_lines(split_name == "test")
        if line not in corpus.train.glosses
    ]
    typed_texts = (result.text for result in translator.results(typed_lines))
    typed_pairs = list(zip(typed_lines, typed_texts, strict=True))
    two_clause_pairs = [
        (line, text)
        for line, text in typed_pairs
        if len(line.split()) in (4, 6) and "BIS" not in line and "MINUS" not in line
    ]
    is_interleaved = [not preserves_clause_grouping(*pair) for pair in two_clause_pairs]
    scores = score(texts, pairs.texts, "intl")
    return {
        "BLEU-4": scores["BLEU-4"].value,
        "chrF++": scores["chrF++"].value,
        "omission %": 100 * has_omission.mean(),
        "addition %": 100 * has_addition.mean(),
        "error %": 100 * has_error.mean(),
        "error without warning %": 100 * (has_error & ~has_warning).mean(),
        "warning %": 100 * has_warning.mean(),
        "AUC": compute_auc(confidence[~has_error], confidence[has_error]),
        "typed error %": 100 * np.mean([any(find_fact_errors(*pair)) for pair in typed_pairs]),
        "interleaved %": 100 * np.mean(is_interleaved),
    }


if __name__ == "__main__":
    for directory in sys.argv[2:]:
        metrics = compute_metrics(gigr.load(directory), load_corpus("phoenix14t"), sys.argv[1])
        print(directory, *(f"{name} {value:.2f}" for name, value in metrics.items()), sep=", ")
