import { html } from "ovda/html.js";
import { useLayoutEffect, useRef } from "preact/hooks";

// Shows a `<template>` of the report, which Jinja has rendered and escaped.
export function TemplateView({ id }) {
  const container = useRef();
  useLayoutEffect(() => {
    container.current.replaceChildren(document.getElementById(`${id}-template`).content.cloneNode(true));
  }, [id]);
  return html`<div class="document" ref=${container}></div>`;
}
