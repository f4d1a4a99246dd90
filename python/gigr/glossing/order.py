"""Linearization: converts a dependency tree to a sequence of signs in a sampled word order."""

from collections import defaultdict
from random import Random

from gigr.glossing.discourse import Discourse
from gigr.glossing.marks import MarkWriter, Signs
from gigr.glossing.noun_phrases import choose_apposition
from gigr.glossing.signs import get_person
from gigr.glossing.style import Style
from gigr.glossing.tables import Language, load_notation
from gigr.glossing.tense import choose_tense_marker
from gigr.glossing.trees import NOMINAL_POS, VERBAL_POS, Word

type Slots = dict[str, Signs]  # A clause's signs by slot name; see `Linearizer._get_slot_order`.

_ARGUMENT_ROLES = ("subject", "recipient", "object", "complement")
_CLAUSE_ROLES = ("clause", "conjunct", "adverbial", "relative")
_UNORDERED_SLOTS = ("initial", "final")  # The slots that spoken order also has.


class Linearizer:
    """Orders the signs of one sentence, and adds tense, agreement, pointing and marks."""

    def __init__(self, language: Language, style: Style, discourse: Discourse, rng: Random) -> None:
        """Sample from `rng` according to `language` and `style`, and update `discourse`."""
        self.language, self.style, self.discourse, self.rng = language, style, discourse, rng
        self._marks = MarkWriter(style, rng)
        self._is_question = self._has_question_cue = False
        self._question_word = ""
        self._appositions: dict[Word, str] = {}
        self._quoted_head: Word | None = None

    def linearize_sentence(self, root: Word, words: list[Word]) -> Signs:
        """Return the signs of the sentence under `root`. `words` are its words in text order."""
        self._is_question = words[-1].text == "?"
        quotes = [word.index for word in words if word.text == '"']
        if len(quotes) == 2:
            quoted = [word for word in words if quotes[0] < word.index < quotes[1] and word.sign]
            self._quoted_head = max(quoted, key=lambda word: len(word.get_subtree()), default=None)
        signs = self._linearize_phrase(root)
        return self._mark_question(signs) if self._is_question else signs

    def _mark_question(self, signs: Signs) -> Signs:
        """Return `signs` with a question marker, unless their word order marks the question."""
        if self._marks.should_mark():
            if self._question_word in self.language.implied_questions and self._sample_bool(0.4):
                signs = [sign for sign in signs if sign != self._question_word]
            kind = "wh_question" if self._question_word else "question"
            return self._marks.add_mark(signs, kind)
        if self._marks.sample_boundary():
            return [*signs, "?"]
        if self._question_word or self._has_question_cue:
            return signs if self._sample_bool(0.8) else [*signs, "?"]
        return [*signs, self.rng.choice(self.style.convention.question or self.language.question)]

    def _linearize_phrase(self, head: Word) -> Signs:
        """Return the ordered signs of the subtree of `head`."""
        is_clause = head.pos in VERBAL_POS and (head.children or head.head is None)
        if is_clause and head.role != "attribute":
            signs = self._linearize_clause(head)
        else:
            signs = self._linearize_nominal(head)
        if head is self._quoted_head and head.head and signs and self._sample_bool(0.7):
            return [f'"{" ".join(signs)}"']
        return signs

    def _linearize_nominal(self, head: Word) -> Signs:
        left_signs: Signs = []
        attribute_signs: Signs = []
        right_signs: Signs = []
        for child in head.children:
            signs = self._linearize_phrase(child)
            if child.text == ",":
                signs = self._marks.sample_boundary()
            if child.index > head.index:
                right_signs += signs
            elif self._should_follow_noun(child, head):
                attribute_signs += signs
            else:
                left_signs += signs
        signs = [*left_signs, head.sign, *attribute_signs]
        if head.pos in NOMINAL_POS and head.sign and head.role != "compound":
            pronoun = choose_apposition(head, self.language, self.style, self.discourse, self.rng)
            self._appositions[head] = pronoun
            signs = [pronoun, *signs] if self._sample_bool(0.2) else [*signs, pronoun]
        # A possessor may precede its noun as a topic: "the roof of the house" is HOUSE ROOF.
        genitive = next((c for c in head.children if c.lemma in self.language.of), None)
        is_sole_modifier = genitive and not genitive.sign and genitive is head.children[-1]
        if is_sole_modifier and not self.style.spoken_order and self._sample_bool(0.4):
            signs, right_signs = right_signs, signs
        return [sign for sign in signs + right_signs if sign]

    def _should_follow_noun(self, word: Word, noun: Word) -> bool:
        if noun.pos != "NOUN" or self.style.spoken_order:
            return False
        if word.pos == "DET":
            return self.style.negation_last and word.sign.startswith(tuple(self.language.negation))
        return word.role == "attribute" and self.style.attributes_last and self._sample_bool(0.85)

    def _linearize_clause(self, head: Word) -> Signs:
        verbs, dependents = self._collect_verb_group(head)
        verb_group = verbs + [word for word in dependents if self._is_auxiliary(word)]
        tense_marker = choose_tense_marker(verb_group, self.language, self.discourse, self.rng)
        self._activate_passive(dependents)
        pronouns = {w.role: w for w in dependents if get_person(w, self.language) is not None}
        subject = next((word for word in dependents if word.role == "subject"), None)
        self._mark_agreement(verbs[-1], pronouns, is_imperative=not (head.head or subject))
        if self._should_drop_subject(head, pronouns):
            pronouns["subject"].sign = ""
        slots: Slots = defaultdict(list)
        for word in sorted([*dependents, *verbs], key=lambda word: word.index):
            if word in verbs:
                slot, signs = "modal" if word.lemma in self.language.modals else "verb", [word.sign]
            else:
                slot, signs = self._linearize_dependent(word, head, subject, slots)
            if self.style.spoken_order and slot not in _UNORDERED_SLOTS:
                slot = "verb"
            # In verb-final order, a verb precedes the verbs that govern it.
            index = 0 if word in verbs and self._reverses_verbs else len(slots[slot])
            slots[slot][index:index] = filter(None, signs)
        slots["tense"] = [tense_marker] if tense_marker else []
        if tense_marker in self.language.initial_tense_markers and self._sample_bool(0.7):
            slots["time"].insert(0, slots["tense"].pop())
        if self.style.spoken_order:
            self._has_question_cue |= head.head is None and self._starts_with_modal(head)
        else:
            self._vary_negation(slots)
            self._vary_order(slots, head, subject, pronouns)
        signs = [sign for slot in self._get_slot_order() for sign in slots.get(slot, ())]
        if "headshake" in slots:
            signs = self._marks.add_mark(signs, "negation", bracketed=True)
        return [*slots["initial"], *signs, *slots["final"]]

    def _linearize_dependent(
        self, word: Word, head: Word, subject: Word | None, slots: Slots
    ) -> tuple[str, Signs]:
        """Return the slot and the signs of `word`, which depends on the verb `head`."""
        if word.text == ",":
            # Only a comma after an initial phrase has a position that reordering preserves.
            is_initial = word.index < (subject or head).index and slots["initial"][-1:] != [","]
            return "initial", self._marks.sample_boundary() if is_initial and slots[
                "initial"
            ] else []
        slot = self._assign_slot(word, head, subject)
        if word.role == "adverbial" and (link := word.find_child("link") or word.children[:1]):
            return self._linearize_adverbial(
                word, link if isinstance(link, Word) else link[0], slot
            )
        signs = self._linearize_phrase(word)
        if slot == "negation" and word.sign in self.language.negation:
            signs = [self.rng.choice(self.language.negation)]
        if signs and slot == "final" and word.role == "conjunct" and word.pos in VERBAL_POS:
            signs = signs if slots["final"] else [*self._marks.sample_boundary(), *signs]
        elif signs and slot == "final" and word.role == "link":
            signs = [*self._marks.sample_boundary(), *signs]
        return slot, signs

    def _linearize_adverbial(self, clause: Word, link: Word, slot: str) -> tuple[str, Signs]:
        """Return the slot and signs of a `clause` that starts with the conjunction `link`.

        Signers put a condition, a cause or an earlier event first, and often omit the conjunction.
        """
        omission_probability = self.language.preposed_links.get(link.lemma)
        if omission_probability is None or self.style.spoken_order:
            return slot, self._linearize_phrase(clause)
        is_cause = link.lemma in self.language.causal_links
        if is_cause and slot == "final" and self._sample_bool(0.55):
            link.sign, signs = "", self._mark_rhetorical(link.sign) if link.sign else []
            return slot, [*signs, *self._linearize_phrase(clause)]
        if slot == "final" and self._sample_bool(0.3):
            return slot, self._linearize_phrase(clause)
        is_marked = link.lemma in self.language.conditional_links and self._marks.should_mark()
        if is_marked or self._sample_bool(omission_probability):
            link.sign = ""
        if not (signs := self._linearize_phrase(clause)):
            return slot, signs
        if is_marked:
            return "initial", self._marks.add_mark(signs, "condition", bracketed=True)
        if not link.sign and link.lemma in self.language.anterior_links:
            signs.append(self.language.completed[0])
        return "initial", [*signs, *self._marks.sample_boundary()]

    def _mark_rhetorical(self, sign: str) -> Signs:
        """Return the conjunction or question word `sign`, marked if it is a rhetorical question."""
        if sign.lower() not in self.language.questions:
            return [sign]
        if self._marks.should_mark():
            return self._marks.add_mark([sign], "rhetorical")
        return [sign, *self._marks.sample_boundary(self.rng.choice("??,"))]

    def _activate_passive(self, dependents: list[Word]) -> None:
        """Randomly make the agent of a passive clause its subject, and the subject its object."""
        agent = next((word for word in dependents if word.role == "agent"), None)
        if agent and not self.style.spoken_order and self._sample_bool(0.6):
            for word in dependents:
                word.role = "object" if word.role == "subject" else word.role
            agent.role, agent.sign = "subject", ""

    @property
    def _reverses_verbs(self) -> bool:
        return self.style.verb_last and self.style.modal_last and not self.style.spoken_order

    def _collect_verb_group(self, head: Word) -> tuple[list[Word], list[Word]]:
        """Return `head` with the infinitives that it governs, and their other dependents."""
        verbs = [head]
        dependents: list[Word] = []
        for verb in verbs:
            has_object = verb.find_child("object")
            for child in verb.children:
                is_infinitive = child.role == "infinitive" and child.pos in VERBAL_POS
                is_governed = is_infinitive and not (has_object or child.find_child("subject"))
                # "try not to laugh" is not "do not try to laugh".
                is_negated = any(c.lemma in self.language.negations for c in child.children)
                is_negated &= not self.language.particle_first
                (verbs if is_governed and not is_negated else dependents).append(child)
        return verbs, dependents

    def _is_auxiliary(self, word: Word) -> bool:
        return word.role == "auxiliary" and word.pos != "PART"

    def _starts_with_modal(self, head: Word) -> bool:
        first_word = head.children[0] if head.children else head
        return first_word.lemma in self.language.modals and bool(first_word.sign)

    def _mark_agreement(self, verb: Word, pronouns: dict[str, Word], is_imperative: bool) -> None:
        """Randomly affix person markers to `verb.sign`, as in 1P-GIVE-2P or i-GIVE-you."""
        target = pronouns.get("recipient") or pronouns.get("object")
        if not (target and target.sign and verb.lemma in self.language.agreeing):
            return
        markers = self.style.convention.agreement
        if not (verb.sign.isalpha() and self._sample_bool(0.6 if markers else 0.15)):
            return

        def get_marker(pronoun: Word) -> str:
            person, lowercase = get_person(pronoun, self.language), pronoun.text.lower()
            if not markers or person is None or lowercase in self.language.gender_by_pronoun:
                return lowercase
            return markers[2 if person == 4 and self._sample_bool(0.6) else person]

        subject = pronouns.get("subject")
        prefix = get_marker(subject) if subject and self._sample_bool(0.85) else ""
        suffix = get_marker(target)
        if is_imperative and markers and self._sample_bool(0.3):
            prefix = markers[1]
        verb.sign = "-".join(filter(None, (prefix, verb.sign, suffix)))
        if suffix and self._sample_bool(0.85):
            target.sign = ""
        if subject and prefix and self._sample_bool(0.7):
            subject.sign = ""

    def _should_drop_subject(self, head: Word, pronouns: dict[str, Word]) -> bool:
        """Sample whether to omit the subject among `pronouns`, the pronouns of the verb `head`.

        Signers omit the default person (1st in a statement, 2nd in a question), and a subject that
        repeats the main clause's.
        """
        subject = pronouns.get("subject")
        if subject is None or (len(pronouns) > 1 and self.style.verb_last):
            return False
        person = get_person(subject, self.language)
        if main_subject := head.head and head.head.find_child("subject"):
            return get_person(main_subject, self.language) == person and self._sample_bool(0.35)
        is_default = person == (1 if self._is_question else 0)
        return is_default and self._sample_bool(0.3 if self.discourse.sentence_count > 1 else 0.12)

    def _assign_slot(self, word: Word, head: Word, subject: Word | None) -> str:
        """Return the slot for `word`, a dependent of `head`, and record a question word."""
        language = self.language
        if word.lemma in language.negations and not (word.role or word.children):
            return "negation"
        if self._is_auxiliary(word):
            return "modal"
        is_clause = word.pos in VERBAL_POS and word.role != "subject" and bool(word.children)
        if is_clause or word.role == "link" or word.role in _CLAUSE_ROLES:
            return "initial" if word.index < head.index else "final"
        first_words = word.get_subtree()[:4]
        if question_word := next((w for w in first_words if w.lemma in language.questions), None):
            if self._is_question and head.head is None:
                self._question_word = question_word.sign or " "
                return "question"
            if word.role != "subject" and self._sample_bool(0.7):
                return "initial"
        if word.role in _ARGUMENT_ROLES:
            return word.role
        if any(node.lemma in language.times for node in first_words):
            return "time" if self.style.time_first or word.index < head.index else "adjunct"
        if word.index < min((subject or head).index, head.index):
            return "initial"
        return "adverb" if word.index < head.index and word.pos != "ADP" else "adjunct"

    def _vary_negation(self, slots: Slots) -> None:
        """Randomly replace a clause's negation with a headshake, or affix it to the verb."""
        verb_signs = slots["verb"]
        if not (slots["negation"] and slots["negation"][-1] in self.language.negation):
            return
        if self._marks.should_mark():
            slots["headshake"] = []
            slots["negation"] = slots["negation"] if self._sample_bool(0.3) else []
        elif verb_signs and not slots["modal"] and self._sample_bool(0.22):
            index = -1 if self._reverses_verbs else 0
            if verb_signs[index].isalpha():
                verb_signs[index] = self.rng.choice(self.language.negated).format(verb_signs[index])
                slots["negation"].pop()

    def _vary_order(
        self, slots: Slots, head: Word, subject: Word | None, pronouns: dict[str, Word]
    ) -> None:
        """Randomly apply topicalization, copying and fillers to the `slots` of the verb `head`."""
        is_main_clause, verb_signs = head.head is None, slots["verb"]
        if self._sample_bool(self.style.topic_probability * (1 if is_main_clause else 0.4)):
            self._front_topic(slots, head, subject is None or "subject" in pronouns, pronouns)
        if is_main_clause and self._is_question and self._starts_with_modal(head):
            if self._sample_bool(0.4) and not slots["topic"]:
                slots["topic"], slots["modal"] = slots["modal"], []
                self._has_question_cue = True
        elif is_main_clause and not self._is_question and self._sample_bool(0.015):
            self._insert_rhetorical_question(slots)
        if subject and (is_main_clause or head.role == "conjunct"):
            self._copy_subject(slots, subject, pronouns)
        is_plain_verb = len(verb_signs) == 1 and verb_signs[0].isalpha()
        if is_plain_verb and slots["object"] and not self.style.verb_last:
            self._vary_verb(slots)
        if slots["question"] and self._sample_bool(0.06):
            slots["question_copy"] = slots["question"][:1]
        if is_main_clause and self._sample_bool(0.02):
            slot = self.rng.choice(["initial", "adverb"])
            slots[slot].append(self.rng.choice(self.language.fillers))

    def _front_topic(
        self, slots: Slots, head: Word, has_clear_agent: bool, pronouns: dict[str, Word]
    ) -> None:
        """Topicalize an object, complement or locative of `slots` in the clause of `head`."""
        names = [n for n in ("object", "adjunct", "complement") if slots[n] and n not in pronouns]
        if not names:
            return
        name = self.rng.choice(names)
        signs = slots[name]
        is_place = name == "adjunct" and signs[1:] and signs[0].lower() in self.language.locatives
        if is_place and f"{head.lemma} {signs[0].lower()}" not in self.language.phrasal_verbs:
            signs = signs[1:] if self._sample_bool(0.85) else signs
        marked_signs = self._marks.mark_topic(signs)
        # An unmarked object directly before a noun subject makes the agent ambiguous.
        if has_clear_agent or name != "object" or marked_signs != signs or self._sample_bool(0.15):
            slots["topic"], slots[name] = marked_signs, []

    def _insert_rhetorical_question(self, slots: Slots) -> None:
        """Introduce the object of `slots` with a question word, as in ME WANT WHAT? COFFEE."""
        if slots["object"] and slots["verb"] and not (self.style.verb_last or slots["negation"]):
            slots["object"][:0] = self._mark_rhetorical(self.language.rhetorical_question)

    def _copy_subject(self, slots: Slots, subject: Word, pronouns: dict[str, Word]) -> None:
        """Randomly repeat the pronoun of `subject` at the clause's end, or fuse it to the verb."""
        pronoun = subject.sign if "subject" in pronouns else self._appositions.get(subject)
        if not pronoun:
            return
        probability = self.style.copy_probability
        if get_person(subject, self.language) == 1:
            probability = 0.25 if self._is_question else probability / 8
        if self._sample_bool(probability):
            slots["subject_copy"] = [pronoun]
            self._has_question_cue |= get_person(subject, self.language) == 1
            # After a verb with an object, a bare pronoun would parse as that verb's object.
            is_intransitive = not (slots["object"] or slots["recipient"] or slots["topic"])
            if "subject" in pronouns and is_intransitive and self._sample_bool(0.3):
                slots["subject"], self._has_question_cue = [], False
        elif slots["subject"] == [pronoun] and "".join(slots["verb"][:1]).isalpha():
            can_fuse = self.style.convention.fused and pronoun.startswith("IX")
            if can_fuse and self._sample_bool(0.15):
                slots["verb"][0], slots["subject"] = f"{pronoun}-{slots['verb'][0]}", []

    def _vary_verb(self, slots: Slots) -> None:
        """Randomly repeat the verb of `slots`, or write it and its object as one sign."""
        (verb,), noun = slots["verb"], slots["object"][-1]
        if not (noun.isalpha() and self._sample_bool(self.style.paraphrase_probability / 2)):
            return
        classifier = self.rng.choice(load_notation().classifiers).format(f"{verb}-{noun}".lower())
        match self.rng.randrange(4):
            case 0:
                slots["adjunct"].append(verb)
            case 1:
                slots["adjunct"].append(classifier)
            case variant if len(slots["object"]) == 1:
                slots["verb"] = [classifier if variant == 2 else f"{verb}-{noun}"]
                slots["object"] = []

    def _get_slot_order(self) -> list[str]:
        """Return the slot names of a clause's core in the order that `style` specifies."""
        style = self.style
        is_postverbal = {
            "tense": style.tense_last,
            "modal": style.modal_last,
            "negation": style.negation_last,
        }
        object_slots = ["recipient", "object", "complement"]
        predicate_slots = (
            ["adjunct", *object_slots, "adverb", "verb"]
            if style.verb_last
            else ["adverb", "verb", *object_slots, "adjunct"]
        )
        left_question_slot, right_question_slot = (
            ("question_copy", "question") if style.question_last else ("question", "question_copy")
        )
        return [
            *("time", "topic", left_question_slot, "subject"),
            *(slot for slot in is_postverbal if not is_postverbal[slot]),
            *predicate_slots,
            *(slot for slot in is_postverbal if is_postverbal[slot]),
            *(right_question_slot, "subject_copy"),
        ]

    def _sample_bool(self, probability: float) -> bool:
        return self.rng.random() < probability
