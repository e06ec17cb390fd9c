// Errors, and answers whose class no longer exists.
import { backend } from "ovda/backend.js";
import { IconButton } from "ovda/components/icon.js";
import { formatCount } from "ovda/format.js";
import { html } from "ovda/html.js";
import { errorMessage, state } from "ovda/store.js";

function UnlistedClassNotice({ label }) {
  const { classes, answers } = state.value;
  const imagesByKind = Object.entries(answers)
    .map(([kind, rows]) => [kind, rows.filter((row) => row[1] === label).map(([image]) => image)])
    .filter(([, images]) => images.length);
  if (!imagesByKind.length) return null;
  const moveAnswers = ({ target }) => {
    for (const [kind, images] of imagesByKind)
      backend.setAnswers(
        kind,
        images,
        images.map(() => Number(target.value)),
      );
  };
  const answerCount = imagesByKind.flatMap(([, images]) => images).length;
  return html`<div class="banner" role="alert">
    <span>“${classes[label].name}” is no longer a class, but has ${formatCount(answerCount, "answer")}.</span>
    <select aria-label="Move the answers" onChange=${moveAnswers}>
      <option>Move to…</option>
      ${classes.map(({ name, isUnlisted }, index) => !isUnlisted && html`<option value=${index}>${name}</option>`)}
    </select>
  </div>`;
}

export function Notices() {
  const { classes, refitError } = state.value;
  const renderBanner = (text, button) =>
    html`<div class="banner" role="alert"><span>${text}</span>${button}</div>`;
  const dismissButton = html`<${IconButton}
    icon="close"
    title="Dismiss"
    onClick=${() => (errorMessage.value = null)}
  />`;
  return html`<div class="notices">
    ${backend.isLive && !backend.isConnected.value && renderBanner("The server has stopped, or now serves other images. Your answers are on disk.")}
    ${refitError && renderBanner(refitError)}
    ${errorMessage.value && renderBanner(errorMessage.value, dismissButton)}
    ${classes.map(({ isUnlisted }, label) => isUnlisted && html`<${UnlistedClassNotice} key=${label} label=${label} />`)}
  </div>`;
}
