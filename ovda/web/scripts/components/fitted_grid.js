// A grid with the largest tiles that keep all of them in view, so that an answer covers no hidden image.
import { useElementSize } from "ovda/components/element_size.js";
import { html } from "ovda/html.js";
import { useRef } from "preact/hooks";

const GAP = 8;

export function FittedGrid({ selection, renderTile }) {
  const viewport = useRef();
  const size = useElementSize(viewport);
  const imageCount = selection.images.length;
  const getTileSize = (columnCount) =>
    Math.min((size.width + GAP) / columnCount, (size.height + GAP) / Math.ceil(imageCount / columnCount)) -
    GAP;
  let style;
  if (size) {
    const candidates = selection.images.map((_, index) => index + 1);
    selection.columnCount = candidates.reduce((best, count) =>
      getTileSize(count) > getTileSize(best) ? count : best,
    );
    const tileSize = Math.floor(getTileSize(selection.columnCount));
    style = `gap: ${GAP}px; grid-template-columns: repeat(${selection.columnCount}, ${tileSize}px)`;
  }
  return html`<div class="viewport fitted" ref=${viewport}>
    <div class="fitted-grid" role="listbox" aria-label="Images" aria-multiselectable="true" style=${style}>
      ${size && selection.images.map((_, index) => renderTile(index))}
    </div>
  </div>`;
}
