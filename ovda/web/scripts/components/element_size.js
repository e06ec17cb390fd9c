import { useLayoutEffect, useState } from "preact/hooks";

// Returns the content size of the element in `reference`, or null until it is measured.
export function useElementSize(reference) {
  const [size, setSize] = useState(null);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setSize(contentRect));
    observer.observe(reference.current);
    return () => observer.disconnect();
  }, []);
  return size;
}
