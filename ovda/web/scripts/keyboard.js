import { useLayoutEffect, useRef } from "preact/hooks";

export const hasCommandKey = (event) => (event.ctrlKey || event.metaKey) && !event.altKey; // not AltGr
export const isPrintable = (event) =>
  /^\S$/u.test(event.key) && !hasCommandKey(event) && (!event.altKey || event.ctrlKey);

function belongsToControl({ target, key }) {
  const activatesControl = (key === "Enter" || key === " ") && target.matches("button, a, summary");
  return activatesControl || target.matches("input, select") || document.querySelector("dialog[open]");
}

// Calls `handleKey` for each key that no focused control takes. It returns true if it used the key.
export function useKeys(handleKey) {
  const latestHandler = useRef();
  latestHandler.current = handleKey;
  useLayoutEffect(() => {
    const listener = (event) => {
      if (event.defaultPrevented || event.isComposing || belongsToControl(event)) return;
      if (latestHandler.current(event)) event.preventDefault();
    };
    document.addEventListener("keydown", listener);
    return () => document.removeEventListener("keydown", listener);
  }, []);
}

// Returns the focus to the document, so that the next key is a shortcut again.
export function releaseFocusAfterUse() {
  document.addEventListener("click", (event) => {
    if (event.detail && !event.target.closest("dialog")) event.target.closest("button, a")?.blur();
  });
  document.addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape" && !target.closest("dialog")) target.blur();
  });
}
