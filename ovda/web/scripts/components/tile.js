import { backend } from "ovda/backend.js";
import { Icon, IconButton } from "ovda/components/icon.js";
import { Picture } from "ovda/components/picture.js";
import { html } from "ovda/html.js";
import { page } from "ovda/store.js";

// One selectable image of `selection`, with `children` as its caption.
export function Tile({ selection, index, style, isAnswered, isLarge, onSettled, children }) {
  const image = selection.images[index];
  const openViewer = (event) => {
    event.stopPropagation();
    selection.openViewer(index);
  };
  return html`<div
    class="tile"
    role="option"
    style=${style}
    title=${page.paths[image]}
    aria-selected=${selection.selected.value.has(image)}
    data-cursor=${selection.cursor.value === index}
    data-answered=${isAnswered}
    onClick=${(event) => selection.toggle(index, event.shiftKey)}
    onDblClick=${openViewer}
  >
    <div class="frame">
      <${Picture}
        url=${isLarge ? backend.getLargeImageUrl(image) : backend.getThumbnailUrl(image)}
        onSettled=${onSettled}
      />
      <span class="checkbox"><${Icon} name="check" /></span>
      <${IconButton} icon="expand" title="Large view" tabindex="-1" onClick=${openViewer} />
    </div>
    ${children}
  </div>`;
}
