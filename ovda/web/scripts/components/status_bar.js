import { backend } from "ovda/backend.js";
import { formatCount, formatNumber } from "ovda/format.js";
import { html } from "ovda/html.js";
import { FLAGS, showImages } from "ovda/image_query.js";
import { answers, page, previousLabels, state } from "ovda/store.js";

const ACTIVITIES = {
  loading: "Loading the model",
  refitting: "Refitting",
  finishing: "Running the pipeline",
};

function RefitStatus() {
  const { activity, canRefit, labelVersion } = state.value;
  if (activity) return html`<span class="spinner"></span>${ACTIVITIES[activity]}`;
  if (!canRefit) return "This method learns at Finish";
  if (!previousLabels.value.size) return labelVersion ? "Refit changed no label" : "Ready";
  return html`<button class="link" onClick=${() => showImages({ flag: "Changed by the last refit" })}>
    Refit changed ${formatCount(previousLabels.value.size, "label")}
  </button>`;
}

function DoubtfulCount() {
  const count = state.value.doubtful.filter(FLAGS.Doubtful).length;
  return html`<button class="link" onClick=${() => showImages({ flag: "Doubtful" })}>
    ${formatNumber(count)} doubtful
  </button>`;
}

export const StatusBar = ({ onShowKeys }) =>
  html`<footer>
    <button class="link" onClick=${() => showImages({ flag: "Answered" })}>
      ${formatCount(answers.value.corrections.size, "correction")}
    </button>
    ${backend.isLive && html`<${DoubtfulCount} />`}
    <span class="activity" role="status">
      ${
        backend.isLive
          ? html`<${RefitStatus} />`
          : html`<span
              >Save, then add <code>--corrections corrections.csv</code> to <code>ovda adapt</code></span
            >`
      }
    </span>
    <span class="wide-only">Run ${page.runId}</span>
    <button class="link wide-only" onClick=${onShowKeys}>Keys</button>
  </footer>`;
