// The page: its header, its tabs and its status bar.
import { signal } from "@preact/signals";
import { backend } from "ovda/backend.js";
import { FinishDialog } from "ovda/components/finish_dialog.js";
import { IconButton } from "ovda/components/icon.js";
import { KeysDialog } from "ovda/components/keys_dialog.js";
import { Notices } from "ovda/components/notices.js";
import { StatusBar } from "ovda/components/status_bar.js";
import { html } from "ovda/html.js";
import { hasCommandKey, releaseFocusAfterUse, useKeys } from "ovda/keyboard.js";
import { page, state } from "ovda/store.js";
import { ClassesView } from "ovda/views/classes.js";
import { ImagesView } from "ovda/views/images.js";
import { ReviewView } from "ovda/views/review.js";
import { SpotCheckView } from "ovda/views/spot_check.js";
import { TemplateView } from "ovda/views/template.js";
import { render } from "preact";
import { useState } from "preact/hooks";

const VIEWS = { images: ImagesView, review: ReviewView, "spot-check": SpotCheckView, classes: ClassesView };
const hash = signal(location.hash);

function App() {
  const [OpenDialog, setOpenDialog] = useState(null);
  const tabIds = Object.keys(page.tabs);
  const activeId = tabIds.find((id) => `#${id}` === hash.value) ?? tabIds[0];
  const savedKind = activeId === "spot-check" ? "truth" : "corrections";
  useKeys((event) => {
    if (!hasCommandKey(event) || event.key.toLowerCase() !== "z") return false;
    (event.shiftKey ? backend.redo : backend.undo)();
    return true;
  });
  return html`<header>
      <div class="title">
        <h1>${page.title}</h1>
        <p class="hint">${page.subtitle}</p>
      </div>
      <nav>
        ${tabIds.map((id) => html`<a href=${`#${id}`} aria-current=${id === activeId ? "page" : undefined}>${page.tabs[id]}</a>`)}
      </nav>
      <div class="toolbar">
        <${IconButton} icon="undo" title="Undo" disabled=${!state.value.canUndo} onClick=${backend.undo} />
        <${IconButton} icon="redo" title="Redo" disabled=${!state.value.canRedo} onClick=${backend.redo} />
        ${
          backend.isLive
            ? html`<button onClick=${() => setOpenDialog(() => FinishDialog)}>Finish</button>`
            : html`<button onClick=${() => backend.download(savedKind)}>Save ${savedKind}.csv</button>`
        }
      </div>
    </header>
    <${Notices} />
    <main><${VIEWS[activeId] ?? TemplateView} key=${activeId} id=${activeId} /></main>
    <${StatusBar} onShowKeys=${() => setOpenDialog(() => KeysDialog)} />
    ${OpenDialog && html`<${OpenDialog} onClose=${() => setOpenDialog(null)} />`}`;
}

addEventListener("hashchange", () => {
  hash.value = location.hash;
  document.activeElement.blur(); // so that Enter answers instead of following the link again
});
releaseFocusAfterUse();
render(html`<${App} />`, document.getElementById("app"));
