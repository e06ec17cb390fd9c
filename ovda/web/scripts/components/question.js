// One group of images with its proposed label. An answer applies to the selection, or else to the rest.
import { backend } from "ovda/backend.js";
import { AnswerPanel } from "ovda/components/answer_panel.js";
import { FittedGrid } from "ovda/components/fitted_grid.js";
import { Icon } from "ovda/components/icon.js";
import { Tile } from "ovda/components/tile.js";
import { Viewer } from "ovda/components/viewer.js";
import { formatCount } from "ovda/format.js";
import { html } from "ovda/html.js";
import { useKeys } from "ovda/keyboard.js";
import { Selection } from "ovda/selection.js";
import { answers, findClass, getClassName, getLabel, page, state } from "ovda/store.js";
import { useEffect, useMemo, useState } from "preact/hooks";

// Below human reaction time: an answer that comes sooner was meant for the previous question.
const MIN_DISPLAY_MILLISECONDS = 150;

function getAlternativeName(image, proposedName) {
  const { classes, labels, runnerUps } = state.value;
  return [labels[image], runnerUps[image]]
    .map((label) => classes[label]?.name)
    .find((name) => name !== proposedName);
}

export function Question({ kind, group, isWaiting, onBack, onSkip, onComplete, children }) {
  const { images } = group;
  const selection = useMemo(() => new Selection(images), []);
  // By name and computed once, so that neither a refit nor a class edit changes what a click does.
  const alternativeNames = useMemo(() => images.map((image) => getAlternativeName(image, group.name)), []);
  const [isDisplayedByImage, setDisplayedByImage] = useState(new Map());
  const [isSaving, setSaving] = useState(false);
  const [isReady, setReady] = useState(false);
  const answered = answers.value[kind];
  const isSingle = images.length === 1;
  const canAnswer = isDisplayedByImage.size === images.length && !isSaving && !isWaiting;
  useEffect(() => {
    setReady(false);
    const timer = canAnswer && setTimeout(() => setReady(true), MIN_DISPLAY_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [canAnswer]);

  const displayed = images.filter((image) => isSingle || isDisplayedByImage.get(image) !== false);
  const pending = displayed.filter((image) => !answered.has(image));
  const targets = [selection.targets, pending, displayed].find(({ length }) => length) ?? [];
  const namedLabel = findClass(group.name);
  const proposal = namedLabel < 0 ? getLabel(images[0]) : namedLabel;

  async function saveAnswer(answeredImages, labels) {
    setSaving(true);
    const isSaved = await backend.setAnswers(kind, answeredImages, labels);
    setSaving(false);
    if (!isSaved) return;
    if (!selection.isViewerOpen.value) selection.clear();
    if (displayed.every((image) => answers.value[kind].has(image))) onComplete();
  }

  useKeys((event) => {
    const isArrowFree = isSingle && !event.altKey;
    if (event.key === "PageUp" || (isArrowFree && event.key === "ArrowLeft")) onBack?.();
    else if (event.key === "PageDown" || (isArrowFree && event.key === "ArrowRight")) onSkip();
    else return selection.handleKey(event);
    return true;
  });

  function answerAlternative(event, index) {
    event.stopPropagation();
    const label = findClass(alternativeNames[index]);
    if (event.detail <= 1 && isReady && canAnswer && label >= 0) saveAnswer([images[index]], [label]);
  }

  const renderTile = (index) => {
    const image = images[index];
    const recordResult = (isDisplayed) => setDisplayedByImage((map) => new Map(map).set(image, isDisplayed));
    return html`<${Tile}
      key=${image}
      selection=${selection}
      index=${index}
      isLarge=${images.length <= 4}
      isAnswered=${answered.has(image)}
      onSettled=${recordResult}
    >
      ${answered.has(image) && html`<span class="badge"><${Icon} name="check" />${getClassName(answered.get(image))}</span>`}
      ${
        !isSingle &&
        !answered.has(image) &&
        alternativeNames[index] &&
        html`<button
          class="badge alternative"
          tabindex="-1"
          title="Give this image that label"
          onClick=${(event) => answerAlternative(event, index)}
          onDblClick=${(event) => event.stopPropagation()}
        >
          <${Icon} name="right" />${alternativeNames[index]}
        </button>`
      }
    <//>`;
  };
  const scope = selection.targets.length
    ? "selected image"
    : pending.length < images.length && pending.length
      ? "remaining image"
      : "image";

  return html`<div class="workspace" aria-busy=${isWaiting}>
    <section class="stage">
      <div class="toolbar question">
        <div>
          <h2>${isSingle ? "Is this" : "Are these"} “<b>${getClassName(proposal)}</b>”?</h2>
          <p class="hint path">${isSingle ? page.paths[images[0]] : "Label any exceptions first."}</p>
        </div>
        <button title="Page Up" disabled=${!onBack} onClick=${onBack}><${Icon} name="left" />Back</button>
        <button title="Page Down" onClick=${onSkip}>
          ${pending.length ? "Skip" : "Next"}<${Icon} name="right" />
        </button>
      </div>
      <${FittedGrid} selection=${selection} renderTile=${renderTile} />
      ${children}
      <${Viewer} selection=${selection} />
    </section>
    <${AnswerPanel}
      kind=${kind}
      title=${`Label ${formatCount(targets.length, scope)}`}
      images=${targets}
      isReady=${isReady && canAnswer}
      getProposal=${(image) => answered.get(image) ?? proposal}
      onAnswer=${(labels) => saveAnswer(targets, labels)}
    />
  </div>`;
}
