"""Pairs with quotes, separators, nulls, numbers and formulas, which readers may corrupt."""

HEADER = ("gloss", "text")
PAIRS = [
    ("IX-1P HUNGRY", "I am hungry."),
    ("CAFÉ GO++", "Let's go to the café, please; now."),
    ('DCL:B"flat surface" TABLE', 'It is a "flat" table.'),
    ('"WOW" IX-2P', "Wow, you!"),
    ("NULL", "NA"),
    ("NA", "null"),
    ("TRUE", "true"),
    ("119", "Call 119."),
    ("=1+1", "<script>"),
]
