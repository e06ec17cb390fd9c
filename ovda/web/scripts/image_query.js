// Filters and orders the images of the grid.
import { signal } from "@preact/signals";
import { normalizeText } from "ovda/format.js";
import { answers, doubtful, findClass, getLabel, outliers, page, previousLabels, state } from "ovda/store.js";

export const DEFAULT_QUERY = {
  className: "",
  confidence: "",
  flag: "",
  order: "doubt",
  fileName: "",
  phrase: "",
  similarImage: null,
};
export const query = signal(DEFAULT_QUERY);

// Bounds in percent; the upper one is exclusive.
export const CONFIDENCE_RANGES = {
  "Under 50%": [0, 50],
  "50% to 90%": [50, 90],
  "Under 90%": [0, 90],
  "90% or more": [90, Infinity],
};

const differsFromLabel = (labels, image) => labels[image] >= 0 && labels[image] !== getLabel(image);
export const FLAGS = {
  Answered: (image) => answers.value.corrections.has(image),
  Unanswered: (image) => !answers.value.corrections.has(image),
  Doubtful: (image) => doubtful.value.has(image) && !answers.value.corrections.has(image),
  "Changed by the last refit": (image) => previousLabels.value.has(image),
  "Changed from zero-shot": (image) => differsFromLabel(state.value.zeroShotLabels, image),
  "Fits no class": (image) => outliers.value.has(image) && !answers.value.corrections.has(image),
  "Spot-checked": (image) => answers.value.truth.has(image),
  Wrong: (image) => differsFromLabel(state.value.trueLabels, image),
};

let normalizedPaths;

function createFilter({ className, confidence, flag, fileName }) {
  const { confidences } = state.value;
  const label = findClass(className);
  const [low, high] = CONFIDENCE_RANGES[confidence] ?? [];
  const text = normalizeText(fileName);
  if (text) normalizedPaths ??= page.paths.map(normalizeText);
  return (image) =>
    (label < 0 || getLabel(image) === label) &&
    (!confidence || (confidences[image] >= low && confidences[image] < high)) &&
    (!flag || FLAGS[flag](image)) &&
    (!text || normalizedPaths[image].includes(text));
}

// `ranking` is the server's order of all images, for a search or for the order by similarity.
export function selectImages(currentQuery, ranking) {
  const images = (ranking ?? [...page.paths.keys()]).filter(createFilter(currentQuery));
  if (ranking || currentQuery.order === "name") return images;
  // Answered images come last in both directions, because they have no confidence of their own.
  const sign = currentQuery.order === "doubt" ? 1 : -1;
  const { corrections } = answers.value;
  const keys = state.value.confidences.map((value, image) => (corrections.has(image) ? 1000 : sign * value));
  return images.sort((a, b) => keys[a] - keys[b]);
}

export function showImages(overrides) {
  query.value = { ...DEFAULT_QUERY, ...overrides };
  location.hash = "images";
}
