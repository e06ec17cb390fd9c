// One file's answers in the offline report: the run's rows, and on top of them the edits in localStorage.
//
// An edit lists the labels that it `replaces`. It applies while the run has one of those, so it outlives
// later rounds, but yields to a label that was changed in the file itself.
export class StoredAnswers {
  isPersistent = true;
  #edits = {};

  // `runRows` maps a digest to `{path, label}`. `resolveName` maps a class's earlier name to its present one.
  constructor(storageKey, runRows, resolveName) {
    Object.assign(this, { storageKey, runRows, resolveName });
  }

  // Returns a map from digest to `{path, label}`.
  readRows() {
    this.#loadEdits();
    const rows = new Map(this.runRows);
    for (const [digest, { path, label, replaces }] of Object.entries(this.#edits)) {
      if (!replaces.map(this.resolveName).includes(this.runRows.get(digest)?.label ?? null)) continue;
      if (label === null) rows.delete(digest);
      else rows.set(digest, { path, label: this.resolveName(label) });
    }
    return rows;
  }

  // `changes` holds `{digest, path, label}`, where a null `label` withdraws the answer.
  writeRows(changes) {
    this.#loadEdits();
    for (const { digest, path, label } of changes) {
      const previous = this.#edits[digest];
      const replaces = new Set(previous ? [...previous.replaces, previous.label] : []);
      replaces.add(this.runRows.get(digest)?.label ?? null);
      this.#edits[digest] = { path, label, replaces: [...replaces] };
    }
    this.#useStorage(() => localStorage.setItem(this.storageKey, JSON.stringify(this.#edits)));
  }

  // Another tab may have written since the last call.
  #loadEdits() {
    this.#useStorage(() => (this.#edits = JSON.parse(localStorage.getItem(this.storageKey)) ?? {}));
  }

  #useStorage(accessStorage) {
    try {
      if (this.isPersistent) accessStorage();
    } catch {
      this.isPersistent = false; // storage is disabled or full
    }
  }
}
