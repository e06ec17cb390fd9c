// The controls and keys that answer for `images`: accept, choose a class, "none of these", or withdraw.
import { backend } from "ovda/backend.js";
import { MAX_SHORTCUT_COUNT, rankClasses, searchClasses } from "ovda/class_search.js";
import { Picture } from "ovda/components/picture.js";
import { html } from "ovda/html.js";
import { hasCommandKey, isPrintable, useKeys } from "ovda/keyboard.js";
import { answers, classStatistics, getClassName, state } from "ovda/store.js";
import { useMemo, useRef, useState } from "preact/hooks";

// The second click of a double click would answer for whatever the first one brought up.
const ignoreRepeatedClick = (action) => (event) => event.detail <= 1 && action();

function ClassButton({ label, shortcut, isHighlighted, disabled, onChoose }) {
  const { example } = classStatistics.value[label];
  const isNone = label === state.value.noneLabel;
  const url = !isNone && example !== null && backend.getThumbnailUrl(example);
  return html`<button
    class="class-button"
    data-highlighted=${isHighlighted}
    disabled=${disabled}
    onClick=${ignoreRepeatedClick(() => onChoose(label))}
  >
    <span class="example" aria-hidden="true">${url && html`<${Picture} url=${url} loading="lazy" />`}</span>
    <span class="name">${getClassName(label)}</span>
    ${shortcut !== null && html`<kbd aria-hidden="true">${shortcut}</kbd>`}
  </button>`;
}

// `getProposal` maps an image to the label that accepting gives it. `onAnswer` receives a label per image.
export function AnswerPanel({ kind, title, images, isReady, getProposal, onAnswer }) {
  const [searchText, setSearchText] = useState("");
  const [highlightedIndex, setHighlightedIndex] = useState(0);
  const searchInput = useRef();
  const { classes, noneLabel } = state.value;
  const isSearching = searchText.trim() !== "";
  const isDisabled = !isReady || !images.length;
  // Not recomputed by a refit, so that a key does not change its meaning while the user reaches for it.
  const rankedLabels = useMemo(
    () => rankClasses(images),
    [images[0], images.length, JSON.stringify(classes.map(({ name }) => name))],
  );
  const labels = isSearching ? searchClasses(searchText) : rankedLabels;
  // If a name starts with a digit, typing it must search.
  const hasDigitKeys = !isSearching && !classes.some(({ name }) => /^\s*\d/.test(name));
  const canWithdraw = images.some((image) => answers.value[kind].has(image));
  const suggestion = state.value.suggestions?.find((entry) => entry.images.includes(images[0]));
  const newName = isSearching ? !labels.length && searchText.trim() : suggestion?.name;

  function updateSearch(text) {
    setSearchText(text);
    setHighlightedIndex(0);
  }

  function submitAnswer(getAnswer) {
    if (isDisabled) return;
    updateSearch("");
    searchInput.current.blur();
    onAnswer(images.map(getAnswer));
  }

  const chooseLabel = (label) => label !== undefined && submitAnswer(() => label);
  const acceptProposals = () => submitAnswer(getProposal);

  async function addClass() {
    if (await backend.editClasses({ action: "add", name: newName })) chooseLabel(searchClasses(newName)[0]);
  }

  useKeys((event) => {
    const { key } = event;
    if (hasCommandKey(event)) return false;
    let action;
    if (key === "Enter") action = acceptProposals;
    else if (key === "Delete" || key === "Backspace") action = () => canWithdraw && chooseLabel(null);
    else if (!isPrintable(event)) return false;
    else if (hasDigitKeys && /\d/.test(key))
      action = () => chooseLabel(key === "0" ? noneLabel : labels[key - 1]);
    else {
      searchInput.current.focus();
      return key === "/"; // the browser inserts any other character into the focused input
    }
    if (!event.repeat) action();
    return true;
  });

  function handleSearchKey(event) {
    const offset = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (event.isComposing) return;
    if (offset) setHighlightedIndex(Math.max(0, Math.min(highlightedIndex + offset, labels.length - 1)));
    else if (event.key === "Escape") updateSearch("");
    else if (event.key !== "Enter") return;
    else if (isSearching && !event.repeat) chooseLabel(labels[highlightedIndex]);
    event.preventDefault();
  }

  const renderButton = (label, shortcut, isHighlighted = false) =>
    html`<${ClassButton}
      key=${label}
      label=${label}
      shortcut=${hasDigitKeys ? shortcut : null}
      isHighlighted=${isHighlighted}
      disabled=${isDisabled}
      onChoose=${chooseLabel}
    />`;

  return html`<aside
    class="answer-panel"
    aria-label="Answer"
    data-ready=${!isDisabled}
    data-empty=${!images.length}
  >
    <h2>${title}</h2>
    <button class="primary accept" disabled=${isDisabled} onClick=${ignoreRepeatedClick(acceptProposals)}>
      Accept <kbd aria-hidden="true">Enter</kbd>
    </button>
    <input
      ref=${searchInput}
      type="search"
      placeholder="Type to find a class"
      aria-label="Find a class"
      autocomplete="off"
      value=${searchText}
      onInput=${(event) => updateSearch(event.target.value)}
      onKeyDown=${handleSearchKey}
    />
    <div class="class-list">
      ${labels.map((label, index) =>
        renderButton(
          label,
          index < MAX_SHORTCUT_COUNT ? index + 1 : null,
          isSearching && index === highlightedIndex,
        ),
      )}
      ${!labels.length && html`<p class="hint">No class has that in its name.</p>`}
      ${backend.isLive && newName && html`<button class="new-class" disabled=${isDisabled} onClick=${ignoreRepeatedClick(addClass)}>New class “${newName}”</button>`}
    </div>
    <div class="other-answers">
      ${renderButton(noneLabel, 0)}
      <button
        class="class-button"
        data-unavailable=${!canWithdraw}
        disabled=${isDisabled || !canWithdraw}
        onClick=${ignoreRepeatedClick(() => chooseLabel(null))}
      >
        <span class="name">Withdraw the answer</span><kbd aria-hidden="true">Del</kbd>
      </button>
    </div>
  </aside>`;
}
