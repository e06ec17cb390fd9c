import { backend } from "ovda/backend.js";
import { QuestionQueue } from "ovda/components/question_queue.js";
import { formatCount, formatPercent } from "ovda/format.js";
import { html } from "ovda/html.js";
import { answers, getLabel, state } from "ovda/store.js";
import { useEffect, useState } from "preact/hooks";

function Estimate({ title, estimate }) {
  if (!estimate)
    return html`<div class="estimate"><span>${title}</span><b>–</b><span>No answers yet</span></div>`;
  const { value, low, high } = estimate;
  return html`<div class="estimate">
    <span>${title}</span><b>${formatPercent(value)}</b>
    <div class="interval"><i style=${`left: ${100 * low}%; right: ${100 - 100 * high}%`}></i></div>
    <span>95% interval ${formatPercent(low)} to ${formatPercent(high)}</span>
  </div>`;
}

function Estimates() {
  const { accuracy, classes, noneLabel, version } = state.value;
  const [selectedName, setSelectedName] = useState("");
  const [estimates, setEstimates] = useState(null);
  const className = classes.some(({ name }) => name === selectedName) ? selectedName : "";
  useEffect(() => {
    let isCurrent = true;
    if (className) backend.getClassEstimates(className).then((result) => isCurrent && setEstimates(result));
    return () => (isCurrent = false);
  }, [className, version]);
  const selectClass = (event) => {
    setEstimates(null);
    setSelectedName(event.target.value);
  };
  return html`<div class="estimates">
    <div class="estimate">
      <select aria-label="Classes to score" value=${className} onChange=${selectClass}>
        <option value="">All classes</option>
        ${classes.map(({ name }, label) => label !== noneLabel && html`<option value=${name}>${name} against the rest</option>`)}
      </select>
      <span
        >${formatCount(accuracy?.answer_count ?? 0, "answer")}, which teach nothing. Skipping hard images
        flatters the score.</span
      >
    </div>
    <${Estimate} title="Accuracy" estimate=${className ? estimates?.accuracy : accuracy} />
    ${className && html`<${Estimate} title="Precision" estimate=${estimates?.precision} /><${Estimate} title="Recall" estimate=${estimates?.recall} />`}
  </div>`;
}

const OfflineInstructions = () =>
  html`<p class="instructions hint">
    ${formatCount(answers.value.truth.size, "answer")}. This is a random draw, and skipping hard images
    flatters the score. Save, then add <code>--truth truth.csv</code> to <code>ovda adapt</code>.
  </p>`;

export function SpotCheckView() {
  const groups = state.value.spotCheckImages.map((image) => ({ images: [image], label: getLabel(image) }));
  return html`<${QuestionQueue} kind="truth" groups=${groups} emptyText="There is nothing left to check.">
    <${backend.isLive ? Estimates : OfflineInstructions} />
  <//>`;
}
