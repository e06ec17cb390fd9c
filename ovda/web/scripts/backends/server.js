// Sends each action to the review server, and mirrors the server's state.
import { signal } from "@preact/signals";
import { errorMessage, getClassName, restoredImages, state } from "ovda/store.js";

const RETRY_MILLISECONDS = 2000;
const DISCONNECTED = "The server does not respond, so nothing is saved. Run ovda review again.";

export class ServerBackend {
  isLive = true;
  isConnected = signal(true);
  #lastAction = Promise.resolve();

  constructor(url) {
    this.url = url;
    this.#pollState();
  }

  getThumbnailUrl = (image) => `${this.url}/images/${image}/thumbnail`;
  getLargeImageUrl = (image) => `${this.url}/images/${image}/large`;
  getRanking = (parameters) => this.#query("ranking", parameters);
  getClassEstimates = (name) => this.#query("class-estimates", { name });
  editClasses = (edit) => this.#post("classes", edit);
  setSkipped = (images) => this.#post("skipped", { images });
  finish = () => this.#post("finish", {});
  undo = () => this.#post("undo", {});
  redo = () => this.#post("redo", {});

  // `labels` has a class, or null to withdraw, for each image. Another tab may renumber classes: send names.
  setAnswers(kind, images, labels) {
    const names = labels.map((label) => (label === null ? null : getClassName(label)));
    return this.#post("answers", { kind, images, labels: names });
  }

  async #fetchJson(path, options) {
    const response = await fetch(`${this.url}/${path}`, options).catch(() => {
      throw new Error(DISCONNECTED);
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  #query(path, parameters) {
    return this.#fetchJson(`${path}?${new URLSearchParams(parameters)}`).catch((error) => {
      errorMessage.value = error.message;
      return null;
    });
  }

  // Resolves to whether the action succeeded. Actions are sent one at a time, so that their order holds.
  #post(path, body) {
    const options = { method: "POST", body: JSON.stringify(body) };
    this.#lastAction = this.#lastAction.then(async () => {
      try {
        const result = await this.#fetchJson(path, options);
        this.#applyState(result.state);
        if (result.restoredImages) restoredImages.value = result.restoredImages;
        errorMessage.value = null;
      } catch (error) {
        errorMessage.value = error.message;
      }
      return errorMessage.value === null;
    });
    return this.#lastAction;
  }

  #applyState(newState) {
    if (newState?.version > state.value.version) state.value = newState;
  }

  async #pollState() {
    while (true) {
      // Browsers allow six connections to a host, so hidden tabs must not hold one.
      if (document.hidden) {
        await new Promise((resolve) =>
          document.addEventListener("visibilitychange", resolve, { once: true }),
        );
      }
      try {
        this.#applyState(await this.#fetchJson(`state?after=${state.value.version}`));
        this.isConnected.value = true;
      } catch {
        this.isConnected.value = false;
        await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
      }
    }
  }
}
