// The client of the server's API.

import { isGlossInput } from "./element.js";

const MAX_ALTERNATIVES = 3;

/** POST `query` to `path` and return the JSON response. Throw if it fails or `signal` aborts it. */
async function postJson(path, query, signal) {
  const headers = { "Content-Type": "application/json" };
  const request = { method: "POST", headers, body: JSON.stringify(query), signal };
  const response = await fetch(path, request).catch(() => null);
  const body = await response?.json().catch(() => null);
  if (!response?.ok || !body) throw new Error(body?.error ?? "the server is not responding");
  return body;
}

/** Return `results`, with the translation of each of `lines`, and an `error` if a request failed. */
export async function fetchTranslations(lines, signal) {
  if (!lines.some((line) => line.trim())) return { results: [] };
  let results = [];
  try {
    const response = await postJson("translate", { q: lines, alternatives: MAX_ALTERNATIVES }, signal);
    results = lines.map((line, index) => ({
      line,
      text: response.translatedText[index],
      confidence: response.confidence[index],
      alignment: response.alignment[index],
      alternatives: response.alternatives[index],
      warnings: response.warnings[index],
      graphs: [],
    }));
    const glossLines = isGlossInput ? lines : response.translatedText;
    const { glosses } = await postJson("parse", { q: glossLines, svg: true }, signal);
    return { results: results.map((result, index) => ({ ...result, graphs: glosses[index] })) };
  } catch ({ message }) {
    return { results, error: `${results.length ? "No graphs" : "No translation"}: ${message}.` };
  }
}

/** Return the caption of `glosses`, or null on failure. The next translation reports the error. */
export function fetchCaption(glosses, signal) {
  return postJson("caption", { q: glosses }, signal).catch(() => null);
}
