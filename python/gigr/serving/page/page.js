// The entry point. The line being typed shows a stable caption, and after a debounce delay every
// line shows its full translation.

import { createElement } from "./element.js";
import { fetchCaption, fetchTranslations } from "./requests.js";
import { createSentenceCard, formatAnnouncement } from "./sentence.js";

const TYPING_DEBOUNCE_MS = 800; // After a keystroke within a sentence.
const EDIT_DEBOUNCE_MS = 40; // After any other edit, such as a paste or final punctuation.

const input = document.getElementById("input");
const errorMessage = document.getElementById("error");
const announcement = document.getElementById("announcement");
const examples = document.getElementById("examples");
const cardContainer = document.getElementById("sentences");
const exampleLines = examples.dataset.lines.split("\n").filter(Boolean);

// `translations` and `cards` are indexed by line.
let translations = [];
let cards = [];
let translatedLineCount = 1;
let lastCaptionQuery = null; // The glosses of the latest caption request. A translation resets it.
let translationController = new AbortController();
let captionController = new AbortController();

function renderCards() {
  cardContainer.replaceChildren(...cards.filter(Boolean));
  cardContainer.ariaBusy = "false";
}

/** Return the index of the line that contains the caret, and whether the caret is at its end. */
function getCaretPosition() {
  const { value, selectionStart } = input;
  return {
    lineIndex: value.slice(0, selectionStart).split("\n").length - 1,
    isAtLineEnd: (value[selectionStart] ?? "\n") === "\n",
  };
}

/** Translate all lines and replace the cards, unless `signal` is aborted first. */
async function updateTranslations(signal) {
  if (signal.aborted) return;
  const lines = input.value.split("\n");
  const { results, error = "" } = await fetchTranslations(lines, signal);
  if (signal.aborted) return;
  captionController.abort();
  [translations, translatedLineCount, lastCaptionQuery] = [results, lines.length, null];
  const nonBlankResults = results.filter(({ line }) => line.trim());
  const { lineIndex } = getCaretPosition();
  // Only the active line's card is expanded, and announced to screen readers.
  const activeResult = results.slice(0, lineIndex + 1).findLast(({ line }) => line.trim()) ?? nonBlankResults[0];
  cards = results.map((result) =>
    nonBlankResults.includes(result) ? createSentenceCard(result, result === activeResult) : null,
  );
  renderCards();
  errorMessage.textContent = error;
  announcement.textContent = activeResult ? formatAnnouncement(activeResult) : "";
}

/** Show the caption of `line` at `lineIndex`. The last gloss is omitted, as it may be incomplete. */
async function updateCaption(line, lineIndex) {
  const glosses = line.split(/\s+/).slice(0, -1).join(" ");
  if (glosses === lastCaptionQuery) return;
  lastCaptionQuery = glosses;
  captionController.abort();
  const { signal } = (captionController = new AbortController());
  const caption = await fetchCaption(glosses, signal);
  if (signal.aborted || !caption) return;
  if (!extendsCaption(translations[lineIndex], line, glosses, caption.text)) translations[lineIndex] = null;
  cards[lineIndex] = createSentenceCard({ ...(translations[lineIndex] ?? caption), line, isUnfinished: true }, true);
  renderCards();
}

/**
 * Return whether an earlier `translation` starts with `captionText` and its source still matches
 * `line` or `glosses`. If so, it is shown instead of the shorter caption.
 */
function extendsCaption(translation, line, glosses, captionText) {
  if (!translation?.line.trim() || !translation.text.startsWith(captionText)) return false;
  return line.startsWith(translation.line) || (glosses !== "" && translation.line.startsWith(glosses));
}

/** Return whether an input event is a keystroke in an unfinished `line`, and not a paste. */
function isTyping({ inputType, data }, line) {
  const isKeystroke = ["insertText", "insertCompositionText", "deleteContentBackward"].includes(inputType);
  return isKeystroke && !/\s\S/.test(data ?? "") && line.trim() !== "" && !/\p{Sentence_Terminal}\s*$/u.test(line);
}

/** Schedule a translation after the input `event`, and request a caption if the user is typing. */
function handleInput(event = {}) {
  const [lines, { lineIndex, isAtLineEnd }] = [input.value.split("\n"), getCaretPosition()];
  const isMidSentence = isTyping(event, lines[lineIndex]) && lines.length === translatedLineCount;
  examples.hidden = !exampleLines.length || input.value.trim() !== "";
  cardContainer.ariaBusy = "true";
  translationController.abort();
  translationController = new AbortController();
  setTimeout(updateTranslations, isMidSentence ? TYPING_DEBOUNCE_MS : EDIT_DEBOUNCE_MS, translationController.signal);
  if (isMidSentence && isAtLineEnd) updateCaption(lines[lineIndex], lineIndex);
  else captionController.abort();
}

/** Return a list item with a button that sets the input to `line`. */
function createExampleButton(line) {
  const handleClick = () => {
    input.value = line;
    input.focus();
    handleInput();
  };
  return createElement("li", {}, createElement("button", { type: "button", dir: "auto", onclick: handleClick }, line));
}

examples.querySelector("ul").append(...exampleLines.map(createExampleButton));
input.addEventListener("input", handleInput);
handleInput(); // The user may have typed before this script loaded.
