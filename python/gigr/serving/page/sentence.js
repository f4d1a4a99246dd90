// The card of one line. A caption and a translation have the same layout, so the text does not move.

import { createElement, isGlossInput, outputProperties } from "./element.js";
import { createGraphCard } from "./graphs.js";
import { createGlossButtons, createWordSpans, enableAlignmentHighlighting } from "./words.js";

const LOW_CONFIDENCE_THRESHOLD = 0.5;

function needsReview({ warnings, confidence }) {
  return warnings.length > 0 || confidence < LOW_CONFIDENCE_THRESHOLD;
}

function formatConfidence({ confidence }) {
  return `Confidence ${Math.min(Math.floor(100 * confidence), 99)}%`;
}

/** Return an article with the source line, confidence, translation and warnings of `result`. */
function createArticle(result) {
  const { line, text, warnings, isUnfinished = false, alignment = [] } = result;
  const reviewLabel = needsReview(result) ? [createElement("strong", {}, "Check this."), " "] : [];
  const warningItems = warnings.map(({ message }) => createElement("li", {}, message));
  const wordSpans = createWordSpans(text, alignment, warnings);
  const content = createElement(
    "div",
    { className: "result" },
    createElement("h2", { dir: "auto" }, line),
    createElement("p", { className: "status" }, ...reviewLabel, isUnfinished ? "Unfinished" : formatConfidence(result)),
    createElement("p", { className: "translation", ...outputProperties }, ...wordSpans),
  );
  if (warningItems.length) {
    content.append(createElement("ul", { className: "warnings", ariaLabel: "Warnings" }, ...warningItems));
  }
  const article = createElement("article", {}, content);
  article.classList.toggle("needs-review", needsReview(result));
  article.classList.toggle("unfinished", isUnfinished);
  return article;
}

/** Return a heading with `title` and a `tag` list of `items`, or no elements if `items` is empty. */
function createListSection(title, tag, className, items) {
  return items.length ? [createElement("h3", {}, title), createElement(tag, { className }, ...items)] : [];
}

/**
 * Return the card of `result`: a translation, or a caption, which has only a text and warnings.
 * `isExpanded` opens its details.
 */
export function createSentenceCard(result, isExpanded) {
  const { alignment = [], alternatives = [], graphs = [], warnings } = result;
  const alignmentTitle = isGlossInput ? "Words by gloss" : "Glosses by word";
  const alternativeItems = alternatives.map((text) => createElement("li", outputProperties, text));
  const sections = [
    ...createListSection(alignmentTitle, "ul", "chips links", createGlossButtons(alignment)),
    ...createListSection("Alternatives", "ol", "alternatives", alternativeItems),
    ...createListSection("Graphs", "ul", "glosses", graphs.map((graph) => createGraphCard(graph, warnings))),
  ];
  const article = createArticle(result);
  if (sections.length) {
    article.append(createElement("details", { open: isExpanded }, createElement("summary", {}, "Details"), ...sections));
  }
  enableAlignmentHighlighting(article);
  return article;
}

/** Return the text that screen readers announce for the translation `result`. */
export function formatAnnouncement(result) {
  const reviewNotice = needsReview(result) ? [`Check this. ${formatConfidence(result)}.`] : [];
  return [result.text, ...reviewNotice, ...result.warnings.map(({ message }) => `Warning: ${message}.`)].join(" ");
}
