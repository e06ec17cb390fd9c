// The search field, the filters and the order of the grid.
import { backend } from "ovda/backend.js";
import { Icon } from "ovda/components/icon.js";
import { Picture } from "ovda/components/picture.js";
import { formatNumber } from "ovda/format.js";
import { html } from "ovda/html.js";
import { CONFIDENCE_RANGES, FLAGS, query } from "ovda/image_query.js";
import { classStatistics, state } from "ovda/store.js";
import { useLayoutEffect, useState } from "preact/hooks";

const ORDERS = {
  doubt: "Least sure first",
  confidence: "Most sure first",
  similarity: "Similar together",
  name: "By file name",
};
const LIVE_OPTIONS = ["similarity", "Changed by the last refit"];

const updateQuery = (changes) => (query.value = { ...query.value, ...changes });

const Select = ({ field, title, options, disabled }) =>
  html`<select
    aria-label=${title}
    value=${query.value[field]}
    disabled=${disabled}
    onChange=${(event) => updateQuery({ [field]: event.target.value })}
  >
    ${options.map(([value, text = value]) => html`<option value=${value}>${text}</option>`)}
  </select>`;

const filterAvailable = (options) =>
  options.filter(([value]) => backend.isLive || !LIVE_OPTIONS.includes(value));
const listKeys = (options) => Object.keys(options).map((key) => [key]);

function SearchField() {
  const [field, setField] = useState(backend.isLive && !query.value.fileName ? "phrase" : "fileName");
  const [text, setText] = useState(query.value[field]);
  // A link elsewhere on the page may reset the query.
  useLayoutEffect(() => void (query.value[field] === text.trim() || setText(query.value[field])), [query.value[field]]);
  const applySearch = (newField, newText) => {
    setField(newField);
    setText(newText);
    updateQuery({ phrase: "", fileName: "", similarImage: null, [newField]: newText.trim() });
  };
  const submitSearch = (event) => {
    event.preventDefault();
    applySearch(field, text);
    document.activeElement.blur();
  };
  // A phrase runs the text model, so it waits for Enter.
  const handleInput = ({ target: { value } }) =>
    field === "phrase" && value ? setText(value) : applySearch(field, value);
  return html`<form class="search" role="search" onSubmit=${submitSearch}>
    ${
      backend.isLive &&
      html`<select
        aria-label="Search by"
        value=${field}
        onChange=${(event) => applySearch(event.target.value, text)}
      >
        <option value="phrase">Phrase</option>
        <option value="fileName">File name</option>
      </select>`
    }
    <input
      type="search"
      aria-label="Search images"
      value=${text}
      onInput=${handleInput}
      maxlength="300"
      placeholder=${field === "phrase" ? "Describe an image, then Enter" : "Part of a file name"}
    />
  </form>`;
}

export function ImageFilters() {
  const { phrase, similarImage } = query.value;
  // The report has a sample, whose class sizes would mislead.
  const classOptions = state.value.classes.map(({ name }, label) => [
    name,
    backend.isLive ? `${name} (${formatNumber(classStatistics.value[label].imageCount)})` : name,
  ]);
  return html`<div class="toolbar filters">
    ${
      similarImage === null
        ? html`<${SearchField} />`
        : html`<button class="similar-chip" onClick=${() => updateQuery({ similarImage: null })}>
            <${Picture} url=${backend.getThumbnailUrl(similarImage)} />Similar to this image<${Icon}
              name="close"
            />
          </button>`
    }
    <${Select} field="className" title="Class" options=${[["", "All classes"], ...classOptions]} />
    <${Select}
      field="confidence"
      title="Confidence"
      options=${[["", "Any confidence"], ...listKeys(CONFIDENCE_RANGES)]}
    />
    <${Select} field="flag" title="Flag" options=${[["", "Any flag"], ...filterAvailable(listKeys(FLAGS))]} />
    <${Select}
      field="order"
      title="Order"
      options=${filterAvailable(Object.entries(ORDERS))}
      disabled=${phrase !== "" || similarImage !== null}
    />
  </div>`;
}
