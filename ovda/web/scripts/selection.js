import { signal } from "@preact/signals";
import { hasCommandKey } from "ovda/keyboard.js";

// The selected images, the keyboard cursor and the large view, for one list of images.
export class Selection {
  selected = signal(new Set());
  cursor = signal(null); // an index into `images`
  isViewerOpen = signal(false);
  columnCount = 1;
  #anchor = null;

  constructor(images) {
    this.images = images;
  }

  get cursorImage() {
    return this.images[this.cursor.value];
  }

  // The images that an answer applies to, or none if the user has singled out none.
  get targets() {
    return this.isViewerOpen.value ? [this.cursorImage] : [...this.selected.value];
  }

  toggle(index, extendsRange = false) {
    const selected = new Set(this.selected.value);
    if (extendsRange && this.#anchor !== null) {
      const range = this.images.slice(Math.min(this.#anchor, index), Math.max(this.#anchor, index) + 1);
      for (const image of range) selected.add(image);
    } else if (!selected.delete(this.images[index])) {
      selected.add(this.images[index]);
    }
    this.#anchor = this.cursor.value = index;
    this.selected.value = selected;
  }

  selectAll() {
    this.selected.value = new Set(this.images);
  }

  clear() {
    this.#anchor = null;
    this.selected.value = new Set();
  }

  openViewer(index) {
    this.cursor.value = index;
    this.isViewerOpen.value = true;
  }

  moveCursor(offset, extendsRange = false) {
    const start = this.cursor.value;
    const index = start === null ? 0 : Math.max(0, Math.min(start + offset, this.images.length - 1));
    this.cursor.value = index;
    if (!extendsRange) return;
    this.#anchor = start ?? 0;
    this.toggle(index, true);
  }

  handleKey(event) {
    const { key } = event;
    const rowOffset = this.isViewerOpen.value ? 1 : this.columnCount;
    const offsets = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -rowOffset, ArrowDown: rowOffset };
    const offset = { ...offsets, Home: -Infinity, End: Infinity }[key];
    if (!this.images.length || event.altKey) return false;
    if (offset) this.moveCursor(offset, event.shiftKey);
    else if (key === " " && !event.shiftKey) this.toggle(this.cursor.value ?? 0);
    else if (key === "a" && hasCommandKey(event)) this.selectAll();
    else if (this.isViewerOpen.value && (key === "Escape" || key === " ")) this.isViewerOpen.value = false;
    else if (key === " ") this.openViewer(this.cursor.value ?? 0);
    else if (key === "Escape") this.clear();
    else return false;
    return true;
  }
}
