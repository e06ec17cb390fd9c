import { html } from "ovda/html.js";

const PATHS = {
  check: "M4 10.5l4 4 8-9",
  close: "M5 5l10 10M15 5L5 15",
  expand: "M12 4h4v4M16 4l-5 5M8 16H4v-4M4 16l5-5",
  left: "M12.5 4l-6 6 6 6",
  right: "M7.5 4l6 6-6 6",
  undo: "M7 4L3 8l4 4M3 8h9a4.5 4.5 0 010 9H9",
  redo: "M13 4l4 4-4 4M17 8H8a4.5 4.5 0 000 9h3",
};

export const Icon = ({ name }) =>
  html`<svg class="icon" viewBox="0 0 20 20" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;

export const IconButton = ({ icon, title, ...properties }) =>
  html`<button class="icon-button" title=${title} aria-label=${title} ...${properties}>
    <${Icon} name=${icon} />
  </button>`;
