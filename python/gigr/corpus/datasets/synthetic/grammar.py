"""Random sampling of clauses, and their rendering as a gloss line and as English."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gigr.corpus.datasets.synthetic import lexicon
from gigr.corpus.datasets.synthetic.lexicon import EMPTY_PHRASE, Phrase, Subject, Verb

_ASPECT_ADVERBS = {"REPEATED": "again and again", "++": "many times", "DURATIVE": "for a long time"}


@dataclass(frozen=True)
class Clause:
    """A semantic representation. If `verb` is None, the English rendering uses the copula."""

    subject: Subject
    verb: Verb | None = None
    complement: Phrase = EMPTY_PHRASE
    recipient: int = 0
    classifier: str = ""
    aspect: str = ""
    time: str = ""
    is_negated: bool = False
    is_question: bool = False
    is_fused: bool = False  # Whether the pointing sign and the verb form one gloss.

    def render_glosses(self) -> str:
        """Return the clause as a gloss line."""
        predicate = self._render_predicate()
        if self.is_negated:
            predicate = f"NOT-{predicate}"
        line = ("-" if self.is_fused else " ").join([self.subject.gloss, predicate])
        return _join_words(self.time, line, "?" if self.is_question else "")

    def render_english(self) -> str:
        """Return the clause as an English sentence."""
        auxiliary, verb = self._inflect_verb()
        subject = self.subject.english
        sentence = _join_words(
            *((auxiliary, subject) if self.is_question else (subject, auxiliary)),
            "not" if self.is_negated else "",
            "usually" if self.aspect == "HABITUAL" else "",
            verb,
            lexicon.RECIPIENTS.get(self.recipient, ""),
            self.complement.english,
            _ASPECT_ADVERBS.get(self.aspect, ""),
            self.time.lower().replace("+", " "),
        )
        return sentence[0].upper() + sentence[1:] + ("?" if self.is_question else ".")

    def _render_predicate(self) -> str:
        if self.verb is None:
            return self.complement.gloss
        sign = self.classifier + self.verb.gloss
        if self.recipient:
            agreement_prefix = "" if self.is_fused else f"{self.subject.person}P-"
            sign = f"{agreement_prefix}{sign}-{self.recipient}P"
        if self.aspect:
            sign += self.aspect if self.aspect == "++" else f"-{self.aspect}"
        return _join_words(sign, self.complement.gloss)

    def _inflect_verb(self) -> tuple[str, str]:
        """Return the auxiliary, which is fronted in questions and precedes "not", and the verb."""
        verb, subject, is_past = self.verb, self.subject, self.time == "YESTERDAY"
        is_third_singular = subject.person == 3 and not subject.plural
        if self.time == "TOMORROW":
            return "will", verb.base if verb else "be"
        if verb is None or self.aspect == "CONT":
            if is_past:
                copula = "were" if subject.plural else "was"
            else:
                copula = "are" if subject.plural else "is" if is_third_singular else "am"
            return copula, verb.progressive if verb else ""
        if self.aspect == "FINISH" or (self.aspect == "++" and not is_past):
            return "has" if is_third_singular else "have", verb.participle
        if self.is_negated or self.is_question:
            return "did" if is_past else "does" if is_third_singular else "do", verb.base
        return "", verb.past if is_past else verb.singular if is_third_singular else verb.base


class Grammar:
    """A random clause generator, initialized with `seed`."""

    def __init__(self, seed: int):
        # `random` is the only method of `Random` that is reproducible across Python versions.
        self._random = random.Random(seed).random

    def sample_item[T](self, choices: Sequence[T]) -> T:
        """Return a uniformly sampled item of `choices`."""
        return choices[int(self._random() * len(choices))]

    def sample_clause(self) -> Clause:
        """Return a random clause."""
        samplers = 3 * [
            self._sample_intransitive,
            self._sample_transitive,
            self._sample_directional,
        ]
        samplers += 2 * [self._sample_copular] + [self._sample_stative, self._sample_movement]
        clause = self.sample_item(samplers)()
        has_no_adverb = clause.aspect not in _ASPECT_ADVERBS
        is_negated = has_no_adverb and self._sample_bernoulli(0.2)
        is_pointing = clause.subject in lexicon.POINTING_SUBJECTS
        can_be_question = has_no_adverb and not is_negated and clause.subject.person > 1
        can_fuse = is_pointing and bool(clause.verb) and not clause.classifier
        return replace(
            clause,
            is_negated=is_negated,
            is_question=can_be_question and self._sample_bernoulli(0.15),
            is_fused=can_fuse and self._sample_bernoulli(0.7),
        )

    def _sample_bernoulli(self, probability: float) -> bool:
        return self._random() < probability

    def _sample_subject(self) -> Subject:
        if self._sample_bernoulli(0.55):
            return self.sample_item(lexicon.POINTING_SUBJECTS)
        if self._sample_bernoulli(0.25):
            return self.sample_item(lexicon.PRONOUNS)
        return self._sample_person()

    def _sample_person(self) -> Subject:
        person = self.sample_item(self.sample_item([lexicon.NAMES, lexicon.PEOPLE]))
        return Subject(person.gloss, person.english)

    def _sample_event(self, subject: Subject, verbs: Sequence[Verb]) -> Clause:
        """Return a clause of `subject`, one of `verbs`, a complement, and any aspect or time."""
        verb = self.sample_item(verbs)
        clause = Clause(subject, verb, self.sample_item(verb.complements))
        if self._sample_bernoulli(0.5):
            aspect = self.sample_item(verb.aspects)
            return replace(clause, aspect=aspect, time="YESTERDAY" if aspect == "DURATIVE" else "")
        times = ["", "", "", "", "YESTERDAY", "TOMORROW"]
        habitual_times = ["EVERY+DAY"] if "HABITUAL" in verb.aspects else []
        return replace(clause, time=self.sample_item(times + habitual_times))

    def _sample_intransitive(self) -> Clause:
        clause = self._sample_event(self._sample_subject(), lexicon.INTRANSITIVE)
        subject = clause.subject
        if self._sample_bernoulli(0.25):
            return replace(clause, complement=self.sample_item(lexicon.LOCATIONS))
        if subject.reflexive and self._sample_bernoulli(0.15):
            reflexive_phrase = Phrase(f"SELF-{subject.person}P", f"by {subject.reflexive}")
            return replace(clause, complement=reflexive_phrase)
        return clause

    def _sample_transitive(self) -> Clause:
        return self._sample_event(self._sample_subject(), lexicon.WITH_COMPLEMENT)

    def _sample_directional(self) -> Clause:
        subject = self._sample_subject()
        # Only third persons can be both subject and recipient: "I help me" is ungrammatical.
        recipients = [person for person in (1, 2, 3) if person != subject.person or person == 3]
        return replace(
            self._sample_event(subject, lexicon.DIRECTIONAL), recipient=self.sample_item(recipients)
        )

    def _sample_stative(self) -> Clause:
        verb = self.sample_item(lexicon.STATIVE)
        return Clause(self._sample_subject(), verb, self.sample_item(verb.complements))

    def _sample_copular(self) -> Clause:
        state = self.sample_item(lexicon.FEELINGS + lexicon.LOCATIONS)
        if state in lexicon.FEELINGS and self._sample_bernoulli(0.2):
            state = Phrase(f"{state.gloss} DESC-VERY", f"very {state.english}")
        time = self.sample_item(["", "", "", "", "YESTERDAY", "TOMORROW", "TODAY"])
        return Clause(self._sample_subject(), complement=state, time=time)

    def _sample_movement(self) -> Clause:
        if self._sample_bernoulli(0.5):
            return replace(
                self._sample_event(self._sample_person(), lexicon.PERSON_MOTION_VERBS),
                classifier="CL:1-",
            )
        vehicle = self.sample_item(lexicon.VEHICLES)
        clause = self._sample_event(
            Subject(vehicle.gloss, vehicle.english), lexicon.VEHICLE_MOTION_VERBS
        )
        return replace(clause, classifier="CL:3-")


def _join_words(*words: str) -> str:
    return " ".join(word for word in words if word)
