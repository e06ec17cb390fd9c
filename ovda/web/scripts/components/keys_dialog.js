import { Dialog } from "ovda/components/dialog.js";
import { html } from "ovda/html.js";

const KEYS = [
  [["Enter"], "Accept the proposed label"],
  [["1", "…", "9"], "Choose a class, unless a class name starts with a digit"],
  [["0"], "None of these"],
  [["A", "…", "Z"], "Find a class by name"],
  [["Del"], "Withdraw the answer"],
  [["←", "→", "↑", "↓"], "Move the cursor; with Shift, select on the way"],
  [["Space"], "Select the image at the cursor"],
  [["Shift", "Space"], "Open or close the large view"],
  [["Ctrl", "A"], "Select all"],
  [["Esc"], "Clear the selection, or leave a field"],
  [["PgDn", "PgUp"], "Skip a question, or go back"],
  [["Ctrl", "Z"], "Undo; with Shift, redo"],
];

export const KeysDialog = ({ onClose }) =>
  html`<${Dialog} title="Keys" onClose=${onClose}>
    <table class="keys">
      ${KEYS.map(
        ([keys, text]) =>
          html`<tr>
            <td>${keys.map((key) => (key === "…" ? key : html`<kbd>${key}</kbd>`))}</td>
            <td>${text}</td>
          </tr>`,
      )}
    </table>
  <//>`;
