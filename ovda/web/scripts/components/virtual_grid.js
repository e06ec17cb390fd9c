// A scrolling grid that renders only the rows in view, so that its cost is independent of the image count.
import { useElementSize } from "ovda/components/element_size.js";
import { html } from "ovda/html.js";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const [MIN_TILE_WIDTH, MIN_COLUMN_COUNT, GAP, CAPTION_HEIGHT, OVERSCAN_ROWS] = [148, 3, 10, 24, 1];

const SETTLE_MILLISECONDS = 100;

export function VirtualGrid({ selection, renderTile, renderCaption }) {
  const viewport = useRef();
  const { width, height } = useElementSize(viewport) ?? { width: 0, height: 0 };
  const [topRow, setTopRow] = useState(0);
  const [isJumping, setJumping] = useState(false);
  const columnCount = Math.max(MIN_COLUMN_COUNT, Math.floor((width + GAP) / (MIN_TILE_WIDTH + GAP)));
  const columnWidth = (width + GAP) / columnCount;
  const rowHeight = Math.round(columnWidth) + CAPTION_HEIGHT;
  const [cursor, imageCount] = [selection.cursor.value, selection.images.length];
  selection.columnCount = columnCount;

  // While the scroll bar is dragged, tiles would leave before their images load, so only captions are shown.
  function updateTopRow() {
    const row = Math.floor(viewport.current.scrollTop / rowHeight);
    if (height && Math.abs(row - topRow) * rowHeight > height) setJumping(true);
    setTopRow(row);
  }
  useLayoutEffect(() => {
    const timer = setTimeout(() => setJumping(false), SETTLE_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [topRow]);
  useLayoutEffect(updateTopRow, [rowHeight]);
  useLayoutEffect(() => viewport.current.scrollTo(0, 0), [selection]);
  useLayoutEffect(() => {
    if (cursor === null) return;
    const [element, top] = [viewport.current, Math.floor(cursor / columnCount) * rowHeight];
    element.scrollTop = Math.min(top, Math.max(element.scrollTop, top + rowHeight - height));
  }, [cursor]);

  const tiles = [];
  const endIndex = Math.min(
    imageCount,
    (topRow + Math.ceil(height / rowHeight) + 1 + OVERSCAN_ROWS) * columnCount,
  );
  for (let index = Math.max(0, topRow - OVERSCAN_ROWS) * columnCount; width && index < endIndex; index++) {
    const [left, top] = [(index % columnCount) * columnWidth, Math.floor(index / columnCount) * rowHeight];
    const style = `left: ${left}px; top: ${top}px; width: ${columnWidth - GAP}px`;
    tiles.push(
      isJumping
        ? html`<div class="tile" style=${style}><div class="frame"></div>${renderCaption(index)}</div>`
        : renderTile(index, style),
    );
  }
  return html`<div class="viewport" ref=${viewport} onScroll=${updateTopRow}>
    <div
      class="virtual-grid"
      role="listbox"
      aria-label="Images"
      aria-multiselectable="true"
      style=${`height: ${Math.ceil(imageCount / columnCount) * rowHeight}px`}
    >
      ${tiles}
    </div>
  </div>`;
}
