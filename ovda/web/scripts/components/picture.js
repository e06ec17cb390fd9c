import { html } from "ovda/html.js";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

// An image, or a placeholder if `url` is missing or fails. `onSettled` receives whether it is displayed.
export function Picture({ url, onSettled, loading }) {
  const [failedUrl, setFailedUrl] = useState(null);
  const element = useRef();
  const isMissing = !url || url === failedUrl;
  useLayoutEffect(() => {
    if (isMissing) return void onSettled?.(false);
    // Cancels the request, so that tiles that were scrolled past do not delay the visible ones.
    const image = element.current;
    return () => image.complete || image.removeAttribute("src");
  }, [url, isMissing]);
  if (isMissing) return html`<span class="picture missing">No preview</span>`;
  return html`<img
    key=${url}
    ref=${element}
    class="picture"
    loading=${loading}
    src=${url}
    alt=""
    draggable=${false}
    onLoad=${() => onSettled?.(true)}
    onError=${() => setFailedUrl(url)}
  />`;
}
