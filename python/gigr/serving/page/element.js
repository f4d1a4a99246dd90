// DOM helpers. To prevent script injection, user input and model output are inserted only as text
// nodes or as the source of an <img>, which executes no scripts.

/** Return a new `tag` element with the given `properties` and `children`. */
export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const isGlossInput = document.body.dataset.input === "glosses";

/** The direction and language properties of an element that contains model output. */
export const outputProperties = { dir: "auto", lang: isGlossInput ? document.body.dataset.language : "" };
