// The grid of all images. Its contents change only with the query, so that no tile moves under the pointer.
import { backend } from "ovda/backend.js";
import { AnswerPanel } from "ovda/components/answer_panel.js";
import { Icon } from "ovda/components/icon.js";
import { Tile } from "ovda/components/tile.js";
import { Viewer } from "ovda/components/viewer.js";
import { VirtualGrid } from "ovda/components/virtual_grid.js";
import { formatCount } from "ovda/format.js";
import { html } from "ovda/html.js";
import { query, selectImages } from "ovda/image_query.js";
import { useKeys } from "ovda/keyboard.js";
import { Selection } from "ovda/selection.js";
import { answers, getClassName, getLabel, previousLabels, state } from "ovda/store.js";
import { ImageFilters } from "ovda/views/image_filters.js";
import { useLayoutEffect, useState } from "preact/hooks";

function Caption({ image }) {
  const previousLabel = previousLabels.value.get(image);
  return html`<div class="caption">
      <span class="name">${getClassName(getLabel(image))}</span>
      ${answers.value.corrections.has(image) ? html`<${Icon} name="check" />` : html`<span class="hint">${state.value.confidences[image]}%</span>`}
    </div>
    ${previousLabel !== undefined && html`<span class="badge changed">was ${getClassName(previousLabel)}</span>`}`;
}

function getRankingParameters({ similarImage, phrase, order }) {
  if (similarImage !== null) return { image: similarImage };
  return phrase ? { phrase } : order === "similarity" ? {} : null;
}

// Returns the selection for the current query, which is null while the server ranks the images.
function useQueryResult() {
  const currentQuery = query.value;
  const [result, setResult] = useState({ selection: null });
  useLayoutEffect(() => {
    let isCurrent = true;
    const showRanking = (ranking) =>
      isCurrent &&
      setResult({
        selection: new Selection(selectImages(currentQuery, ranking)),
        version: state.value.labelVersion,
      });
    const parameters = getRankingParameters(currentQuery);
    if (parameters) {
      setResult({ selection: null });
      backend.getRanking(parameters).then((ranking) => showRanking(ranking ?? []));
    } else showRanking(null);
    return () => (isCurrent = false);
  }, [currentQuery]);
  return result;
}

function SelectionBar({ selection, isOutdated }) {
  const [firstSelected] = selection.selected.value;
  const findSimilar = () =>
    (query.value = { ...query.value, phrase: "", fileName: "", similarImage: firstSelected });
  return html`<div class="selection-bar">
    <span role="status"
      >${formatCount(selection.images.length, "image")}${backend.isLive ? "" : " in this report’s sample"}</span
    >
    ${isOutdated && html`<button class="link" onClick=${() => (query.value = { ...query.value })}>Update the list</button>`}
    <span class="spacer"></span>
    ${backend.isLive && selection.selected.value.size === 1 && html`<button class="link" onClick=${findSimilar}>Find similar</button>`}
    ${firstSelected !== undefined && html`<button class="link" onClick=${() => selection.clear()}>Deselect</button>`}
    <button class="link" onClick=${() => selection.selectAll()}>Select all</button>
  </div>`;
}

export function ImagesView() {
  const { selection, version } = useQueryResult();
  const targets = selection?.targets ?? [];
  useKeys((event) => selection?.handleKey(event));

  const saveAnswer = (labels) => {
    backend.setAnswers("corrections", targets, labels);
    if (!selection.isViewerOpen.value) selection.clear();
  };
  const renderCaption = (index) => html`<${Caption} image=${selection.images[index]} />`;
  const renderTile = (index, style) => {
    const image = selection.images[index];
    return html`<${Tile}
      key=${image}
      selection=${selection}
      index=${index}
      style=${style}
      isAnswered=${answers.value.corrections.has(image)}
      >${renderCaption(index)}<//>`;
  };
  return html`<div class="workspace">
    <section class="stage">
      <${ImageFilters} />
      ${
        selection === null
          ? html`<div class="empty-state">
              <span class="spinner"></span>
              <p>Ranking the images.</p>
            </div>`
          : html`<${SelectionBar} selection=${selection} isOutdated=${version !== state.value.labelVersion} />
              ${
                selection.images.length
                  ? html`<${VirtualGrid} selection=${selection} renderTile=${renderTile} renderCaption=${renderCaption} />`
                  : html`<div class="empty-state"><p>No image matches these filters.</p></div>`
              }
              <${Viewer} selection=${selection} />`
      }
    </section>
    <${AnswerPanel}
      kind="corrections"
      images=${targets}
      isReady
      getProposal=${getLabel}
      onAnswer=${saveAnswer}
      title=${targets.length ? `Label ${formatCount(targets.length, "image")}` : "Select images to label them"}
    />
  </div>`;
}
