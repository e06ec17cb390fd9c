import htm from "htm";
import { h } from "preact";

// Interpolated values become text nodes or properties, so user text is never parsed as markup.
export const html = htm.bind(h);
