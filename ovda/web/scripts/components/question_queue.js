// Steps through `groups`. A group that is on screen stays as it is when a refit reorders the others.
import { Question } from "ovda/components/question.js";
import { html } from "ovda/html.js";
import { answers, getClassName, restoredImages, state } from "ovda/store.js";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";

// The next question profits from the refit, but a slow refit must not hold the user up.
const REFIT_TIMEOUT_MILLISECONDS = 1000;

export function QuestionQueue({ kind, groups, waitsForRefit, onSkippedChange, emptyText, children }) {
  const [visited, setVisited] = useState([]);
  const [position, setPosition] = useState(0);
  const [skipped, setSkipped] = useState(new Set());
  const [hasTimedOut, setTimedOut] = useState(false);
  const needsGroup = position === visited.length;
  const isRefitting = waitsForRefit && state.value.activity !== null;

  useEffect(() => {
    setTimedOut(false);
    const timer = needsGroup && setTimeout(() => setTimedOut(true), REFIT_TIMEOUT_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [needsGroup]);
  useEffect(() => void onSkippedChange?.([...skipped]), [skipped]);
  useLayoutEffect(() => {
    const index = visited.findLastIndex(({ images }) => images.includes(restoredImages.value[0]));
    if (index >= 0) setPosition(index);
  }, [restoredImages.value]);

  const isOpen = (image) => !answers.value[kind].has(image) && !skipped.has(image);
  const nextGroup = groups.find(({ images }) => images.some(isOpen));
  useLayoutEffect(() => {
    if (!needsGroup || !nextGroup || (isRefitting && !hasTimedOut)) return;
    setVisited([
      ...visited,
      { images: nextGroup.images.filter(isOpen), name: getClassName(nextGroup.label) },
    ]);
  });

  const shownPosition = Math.min(position, visited.length - 1);
  const goBack = position > 0 ? () => setPosition(position - 1) : undefined;
  if (needsGroup && (!visited.length || (!nextGroup && !isRefitting))) {
    return html`<div class="empty-state">
      ${
        isRefitting || nextGroup
          ? html`<span class="spinner"></span>
              <p>Preparing the groups. The other tabs work meanwhile.</p>`
          : html`<h2>${emptyText}</h2>
              <div class="toolbar">
                ${goBack && html`<button onClick=${goBack}>Back</button>`}
                ${skipped.size > 0 && html`<button onClick=${() => setSkipped(new Set())}>Show the skipped images</button>`}
              </div>`
      }
      ${children}
    </div>`;
  }

  const goForward = () => setPosition(shownPosition + 1);
  const skipGroup = () => {
    const openImages = visited[shownPosition].images.filter(isOpen);
    if (openImages.length) setSkipped(new Set([...skipped, ...openImages]));
    goForward();
  };
  return html`<${Question}
    key=${shownPosition}
    kind=${kind}
    group=${visited[shownPosition]}
    isWaiting=${needsGroup}
    onBack=${goBack}
    onSkip=${skipGroup}
    onComplete=${goForward}
    >${children}<//
  >`;
}
