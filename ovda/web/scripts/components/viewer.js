// The large view of the image at the cursor.
import { backend } from "ovda/backend.js";
import { IconButton } from "ovda/components/icon.js";
import { Picture } from "ovda/components/picture.js";
import { html } from "ovda/html.js";
import { showImages } from "ovda/image_query.js";
import { answers, getClassName, page, previousLabels, state } from "ovda/store.js";

function listFacts(image) {
  const { labels, confidences, zeroShotLabels, trueLabels } = state.value;
  const { corrections, truth } = answers.value;
  const facts = [
    corrections.has(image)
      ? ["Your answer", corrections.get(image)]
      : ["Label", labels[image], ` (${confidences[image]}%)`],
    ["Before the refit", previousLabels.value.get(image)],
    ["Zero-shot", zeroShotLabels[image]],
    ["True label", truth.get(image) ?? trueLabels[image]],
  ];
  return facts.filter(([, label]) => label >= 0);
}

export function Viewer({ selection }) {
  if (!selection.isViewerOpen.value) return null;
  const [image, index] = [selection.cursorImage, selection.cursor.value];
  return html`<section class="viewer" aria-label="Large view">
    <div class="toolbar">
      <span class="path">${page.paths[image]}</span>
      ${backend.isLive && html`<button onClick=${() => showImages({ similarImage: image })}>Find similar</button>`}
      <${IconButton}
        icon="left"
        title="Previous image"
        disabled=${index === 0}
        onClick=${() => selection.moveCursor(-1)}
      />
      <${IconButton}
        icon="right"
        title="Next image"
        disabled=${index === selection.images.length - 1}
        onClick=${() => selection.moveCursor(1)}
      />
      <${IconButton}
        icon="close"
        title="Close the large view"
        onClick=${() => (selection.isViewerOpen.value = false)}
      />
    </div>
    <${Picture} url=${backend.getLargeImageUrl(image)} />
    <dl class="facts">
      ${listFacts(image).map(
        ([title, label, suffix]) =>
          html`<div>
            <dt>${title}</dt>
            <dd>${getClassName(label)}${suffix}</dd>
          </div>`,
      )}
    </dl>
  </section>`;
}
