// Keeps the offline report's answers in the browser. Nothing refits.
import { downloadCsv } from "ovda/backends/csv_download.js";
import { StoredAnswers } from "ovda/backends/stored_answers.js";
import { errorMessage, getClassName, page, restoredImages, state } from "ovda/store.js";

const KINDS = ["corrections", "truth"];

export class OfflineBackend {
  isLive = false;
  #undoStack = [];
  #redoStack = [];

  constructor({ storageKey, digests, thumbnails, aliases, formulaStart }) {
    Object.assign(this, { digests, thumbnails, formulaStart });
    const [namesByAlias, runAnswers] = [new Map(aliases), state.value.answers];
    this.files = {};
    for (const kind of KINDS) {
      const rows = runAnswers[kind].map(([image, label]) => [
        digests[image],
        { path: page.paths[image], label: getClassName(label) },
      ]);
      const resolveName = (name) => namesByAlias.get(name) ?? name;
      this.files[kind] = new StoredAnswers(`ovda ${kind} ${storageKey}`, new Map(rows), resolveName);
    }
    this.#publishState();
    addEventListener("storage", () => this.#publishState());
  }

  getThumbnailUrl = (image) => this.thumbnails[image];
  getLargeImageUrl = this.getThumbnailUrl;
  download = (kind) => downloadCsv(`${kind}.csv`, this.files[kind].readRows(), this.formulaStart);
  undo = () => this.#restore(this.#undoStack, this.#redoStack);
  redo = () => this.#restore(this.#redoStack, this.#undoStack);

  async setAnswers(kind, images, labels) {
    const names = labels.map((label) => (label === null ? null : getClassName(label)));
    this.#undoStack.push(this.#applyChange({ kind, images, names }));
    this.#redoStack = [];
    this.#publishState();
    return true;
  }

  // Returns the inverse change.
  #applyChange({ kind, images, names }) {
    const rows = this.files[kind].readRows();
    this.files[kind].writeRows(
      images.map((image, index) => ({
        digest: this.digests[image],
        path: page.paths[image],
        label: names[index],
      })),
    );
    return { kind, images, names: images.map((image) => rows.get(this.digests[image])?.label ?? null) };
  }

  #restore(sourceStack, targetStack) {
    const change = sourceStack.pop();
    if (!change) return;
    targetStack.push(this.#applyChange(change));
    this.#publishState();
    restoredImages.value = change.images;
  }

  // An answer from an earlier report may name an image or a class that this one lacks. Both are appended.
  #publishState() {
    const draft = { ...state.value, classes: [...state.value.classes], answers: {} };
    const imagesByDigest = new Map(this.digests.map((digest, image) => [digest, image]));
    const labelsByName = new Map(draft.classes.map(({ name }, label) => [name, label]));
    for (const kind of KINDS) {
      draft.answers[kind] = [...this.files[kind].readRows()].map(([digest, { path, label: name }]) => {
        if (!labelsByName.has(name))
          labelsByName.set(name, draft.classes.push({ name, isUnlisted: true }) - 1);
        if (!imagesByDigest.has(digest)) {
          imagesByDigest.set(digest, this.digests.push(digest) - 1);
          page.paths.push(path);
          draft.labels.push(labelsByName.get(name));
          draft.confidences.push(0);
        }
        return [imagesByDigest.get(digest), labelsByName.get(name)];
      });
    }
    state.value = { ...draft, canUndo: this.#undoStack.length > 0, canRedo: this.#redoStack.length > 0 };
    if (KINDS.some((kind) => !this.files[kind].isPersistent)) {
      errorMessage.value = "This browser cannot keep your answers. Save them before you close the page.";
    }
  }
}
