import { backend } from "ovda/backend.js";
import { Dialog } from "ovda/components/dialog.js";
import { formatCount } from "ovda/format.js";
import { html } from "ovda/html.js";
import { answers, page, state } from "ovda/store.js";

export function FinishDialog({ onClose }) {
  const { activity, result, finishError } = state.value;
  const { corrections, truth } = answers.value;
  const counts = `${formatCount(corrections.size, "correction")} and ${formatCount(truth.size, "spot-check answer")}`;
  let content = html`<p>${`This runs the pipeline with your ${counts}, and writes every label to:`}</p>
    <pre>${page.labelsFile}</pre>
    ${finishError && html`<p class="notice">${finishError}</p>`}
    <button class="primary" autofocus onClick=${backend.finish}>Write the labels</button>`;
  if (activity === "finishing") {
    content = html`<p class="toolbar">
      <span class="spinner"></span>The pipeline is running. The terminal shows its progress.
    </p>`;
  } else if (result) {
    content = html`<p>${`Wrote ${formatCount(result.labelled, "label")}. This command repeats the result:`}</p>
      <pre>${result.command}</pre>
      <p class="hint">You can go on reviewing, or stop the server with Ctrl-C in the terminal.</p>`;
  }
  return html`<${Dialog} title="Finish" onClose=${onClose}>${content}<//>`;
}
