import { IconButton } from "ovda/components/icon.js";
import { html } from "ovda/html.js";
import { useLayoutEffect, useRef } from "preact/hooks";

export function Dialog({ title, onClose, children }) {
  const element = useRef();
  useLayoutEffect(() => element.current.showModal(), []);
  return html`<dialog ref=${element} aria-label=${title} onClose=${onClose}>
    <div class="toolbar">
      <h2>${title}</h2>
      <span class="spacer"></span><${IconButton} icon="close" title="Close" onClick=${onClose} />
    </div>
    ${children}
  </dialog>`;
}
