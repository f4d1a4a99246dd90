// Rendering of the word alignment, and of the words that have an "added" warning.
// The server's offsets count code points, so strings are split with `[...text]`.

import { createElement, outputProperties } from "./element.js";

const ALPHANUMERIC = /[\p{L}\p{N}]/u;

/**
 * Return the spans of the whole-word matches of `word` in `characters`. If there are none, as in a
 * script without spaces, return those of its substring matches.
 */
function findOccurrences(characters, word) {
  const length = [...word].length;
  const matches = characters
    .map((_, start) => ({ start, end: start + length }))
    .filter(({ start, end }) => characters.slice(start, end).join("").toLowerCase() === word.toLowerCase());
  const isAlphanumeric = (index) => ALPHANUMERIC.test(characters[index] ?? "");
  const wholeWordMatches = matches.filter(({ start, end }) => !isAlphanumeric(start - 1) && !isAlphanumeric(end));
  return wholeWordMatches.length ? wholeWordMatches : matches;
}

/**
 * Return `text` as elements. A word that `warnings` report as added is a <mark>, and a word in
 * `alignment` has the positions of its glosses in `data-positions`.
 */
export function createWordSpans(text, alignment, warnings) {
  const characters = [...text];
  const addedSpans = warnings
    .filter(({ kind }) => kind === "added")
    .flatMap(({ gloss }) => findOccurrences(characters, gloss));
  const offsets = [...alignment, ...addedSpans].flatMap(({ start, end }) => [start, end]);
  const boundaries = [...new Set([0, ...offsets, characters.length])].sort((left, right) => left - right);
  return boundaries.slice(1).map((end, index) => {
    const containsSegment = (span) => span.start < end && end <= span.end;
    const tag = addedSpans.some(containsSegment) ? "mark" : "span";
    const element = createElement(tag, {}, characters.slice(boundaries[index], end).join(""));
    const links = alignment.filter(containsSegment);
    if (links.length) element.dataset.positions = links.map(({ position }) => position).join(" ");
    return element;
  });
}

/** Return a list item for each gloss in `alignment`, with a button that shows it and its words. */
export function createGlossButtons(alignment) {
  const positions = [...new Set(alignment.map(({ position }) => position))].sort((left, right) => left - right);
  return positions.map((position) => {
    const links = alignment.filter((link) => link.position === position);
    const button = createElement(
      "button",
      { type: "button" },
      createElement("span", { className: "source", dir: "auto" }, links[0].gloss),
      createElement("span", { className: "visually-hidden" }, " gives "),
      createElement("span", outputProperties, links.map(({ word }) => word).join(" ")),
    );
    button.dataset.positions = position;
    return createElement("li", {}, button);
  });
}

/** In `card`, highlight a hovered, tapped or focused word or gloss, and all that is aligned with it. */
export function enableAlignmentHighlighting(card) {
  const getPositions = (element) => element?.closest("[data-positions]")?.dataset.positions.split(" ") ?? [];
  const updateHighlights = (target) => {
    const selectedPositions = getPositions(target);
    for (const element of card.querySelectorAll("[data-positions]")) {
      const isAligned = getPositions(element).some((position) => selectedPositions.includes(position));
      element.classList.toggle("highlighted", isAligned);
    }
  };
  for (const eventType of ["pointerover", "click", "focusin"]) {
    card.addEventListener(eventType, ({ target }) => updateHighlights(target));
  }
  card.addEventListener("focusout", () => updateHighlights(null));
  card.addEventListener("pointerleave", ({ pointerType }) => {
    if (pointerType !== "touch") updateHighlights(null); // Every tap ends with a `pointerleave`.
  });
}
