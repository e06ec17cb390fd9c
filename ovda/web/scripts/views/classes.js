// Adds, renames, rewords and merges classes.
import { backend } from "ovda/backend.js";
import { Picture } from "ovda/components/picture.js";
import { formatCount } from "ovda/format.js";
import { html } from "ovda/html.js";
import { showImages } from "ovda/image_query.js";
import { classStatistics, state } from "ovda/store.js";
import { useState } from "preact/hooks";

const MAX_EXAMPLE_COUNT = 4;

function TextField({ title, value, onCommit }) {
  // Held apart from `value`, so that a state update does not overwrite what is being typed.
  const [draft, setDraft] = useState(null);
  const commitDraft = async () => {
    if (draft !== null && draft.trim() !== value) await onCommit(draft.trim());
    setDraft(null);
  };
  const handleKey = ({ key, target }) => key === "Enter" && target.blur();
  return html`<label>
    <span class="hint">${title}</span>
    <input
      value=${draft ?? value}
      onInput=${(event) => setDraft(event.target.value)}
      onBlur=${commitDraft}
      onKeyDown=${handleKey}
    />
  </label>`;
}

function MergeForm({ name, onClose }) {
  const [target, setTarget] = useState("");
  const otherNames = state.value.classes.map((entry) => entry.name).filter((other) => other !== name);
  return html`<div class="toolbar merge">
    <select aria-label="Merge into" value=${target} onChange=${(event) => setTarget(event.target.value)}>
      <option value="">Merge into…</option>
      ${otherNames.map((other) => html`<option value=${other}>${other}</option>`)}
    </select>
    <button
      class="primary"
      disabled=${!target}
      onClick=${() => backend.editClasses({ action: "merge", name, value: target })}
    >
      Merge
    </button>
    <button onClick=${onClose}>Cancel</button>
  </div>`;
}

function ClassRow({ label }) {
  const { name, wording } = state.value.classes[label];
  const { imageCount, answerCount, example } = classStatistics.value[label];
  const [isMerging, setMerging] = useState(false);
  const editClass = (action) => (value) => backend.editClasses({ action, name, value });
  return html`<li class="class-row" aria-label=${name}>
    <span class="example"
      >${example !== null && html`<${Picture} url=${backend.getThumbnailUrl(example)} loading="lazy" />`}</span
    >
    <${TextField} title="Name" value=${name} onCommit=${editClass("rename")} />
    <${TextField} title="Wording for the model" value=${wording} onCommit=${editClass("reword")} />
    <div class="counts">
      <button class="link" onClick=${() => showImages({ className: name })}>
        ${formatCount(imageCount, "image")}
      </button>
      <span class="hint">${formatCount(answerCount, "answer")}</span>
    </div>
    <button disabled=${isMerging} onClick=${() => setMerging(true)}>Merge…</button>
    ${isMerging && html`<${MergeForm} name=${name} onClose=${() => setMerging(false)} />`}
  </li>`;
}

const Suggestion = ({ name, images }) =>
  html`<div class="suggestion">
    <div class="examples">
      ${images.slice(0, MAX_EXAMPLE_COUNT).map((image) => html`<span class="example"><${Picture} url=${backend.getThumbnailUrl(image)} /></span>`)}
    </div>
    <button onClick=${() => backend.editClasses({ action: "add", name })}>Add “${name}”</button>
    <span class="hint">${formatCount(images.length, "image")}</span>
  </div>`;

export function ClassesView() {
  const { classes, noneLabel, suggestions } = state.value;
  const [newName, setNewName] = useState("");
  const addClass = async (event) => {
    event.preventDefault();
    if (await backend.editClasses({ action: "add", name: newName.trim() })) setNewName("");
  };
  return html`<div class="document">
    <section class="card">
      <h2>Add a class</h2>
      <form class="toolbar" onSubmit=${addClass}>
        <input
          aria-label="New class"
          placeholder="Name"
          value=${newName}
          onInput=${(event) => setNewName(event.target.value)}
        />
        <button class="primary" disabled=${!newName.trim()}>Add</button>
      </form>
      ${suggestions.length > 0 && html`<p class="hint">These images seem to fit no class.</p>`}
      <div class="suggestions">
        ${suggestions.map((suggestion) => html`<${Suggestion} ...${suggestion} />`)}
      </div>
    </section>
    <section class="card">
      <h2>Classes</h2>
      <p class="hint">
        The name appears in the results, and the wording is what the model reads. Answers follow a renamed or
        merged class.
      </p>
      <ul>
        ${classes.map(({ name }, label) => label !== noneLabel && html`<${ClassRow} key=${name} label=${label} />`)}
      </ul>
    </section>
  </div>`;
}
