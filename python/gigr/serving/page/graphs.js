// Rendering of gloss graphs.

import { createElement } from "./element.js";

const MIN_GRAPH_SCALE = 0.65;

/** Return the alt text of a graph, for screen readers. */
function describeGraph({ gloss, nodes, edges, root }) {
  const nodeLabels = nodes.map(({ text, role }, index) => `${text}, ${role}${index === root ? ", root" : ""}`);
  const edgeLabels = edges.map(
    ([source, target, relation]) => `${relation} from ${nodes[source].text} to ${nodes[target].text}`,
  );
  return `${gloss}: ${[...nodeLabels, ...edgeLabels].join("; ")}`;
}

/** Return a list item with the image of `graph`, marked if one of `warnings` refers to its gloss. */
export function createGraphCard(graph, warnings) {
  const src = `data:image/svg+xml,${encodeURIComponent(graph.svg)}`;
  const image = createElement("img", { src, alt: describeGraph(graph) });
  const container = createElement("div", { className: "graph" }, image);
  // A wide graph shrinks to MIN_GRAPH_SCALE, then scrolls. `tabIndex` enables keyboard scrolling.
  image.onload = () => (image.style.minWidth = `${MIN_GRAPH_SCALE * image.naturalWidth}px`);
  new ResizeObserver(() => {
    if (container.scrollWidth > container.clientWidth) container.tabIndex = 0;
  }).observe(image);
  const hasWarning = warnings.some(({ kind, gloss }) => kind !== "added" && gloss === graph.gloss);
  return createElement("li", { className: hasWarning ? "has-warning" : "" }, container);
}
