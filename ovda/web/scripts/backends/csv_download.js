// Saves `rows`, a map from digest to `{path, label}`. `formulaStart` matches what a spreadsheet would run.
export function downloadCsv(fileName, rows, formulaStart) {
  const formulaPattern = new RegExp(`^${formulaStart}`);
  const formatCell = (text, prefix) =>
    `"${formulaPattern.test(text) ? prefix : ""}${text.replaceAll('"', '""')}"`;
  const lines = [...rows].map(
    ([digest, { path, label }]) => `${formatCell(path, "./")},${formatCell(label, "'")},${digest}\r\n`,
  );
  // Excel detects UTF-8 only if the file starts with a byte order mark.
  const blob = new Blob(["\ufeffpath,label,digest\r\n", ...lines], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: fileName }).click();
}
