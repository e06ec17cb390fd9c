// The state that all views read. A backend writes it. Images and classes are referred to by index.
import { computed, signal } from "@preact/signals";

// What does not change while the page is open: the title, the image paths and the backend's settings.
export const page = JSON.parse(document.getElementById("data").textContent);
export const state = signal(page.state);
export const errorMessage = signal(null);
// The images that the last undo or redo affected.
export const restoredImages = signal([]);

// Maps from image to class: `corrections` teach the classifier, and `truth` only scores it.
export const answers = computed(() => ({
  corrections: new Map(state.value.answers.corrections),
  truth: new Map(state.value.answers.truth),
}));
export const previousLabels = computed(() => new Map(state.value.previousLabels));
export const doubtful = computed(() => new Set(state.value.doubtful));
export const outliers = computed(() => new Set(state.value.outliers));

export const getClassName = (label) => state.value.classes[label].name;
export const findClass = (className) => state.value.classes.findIndex(({ name }) => name === className);
export const getLabel = (image) => answers.value.corrections.get(image) ?? state.value.labels[image];

// For each class: its image count, its correction count, and its most confident image as an example.
export const classStatistics = computed(() => {
  const { classes, labels, confidences } = state.value;
  const { corrections } = answers.value;
  const statistics = classes.map(() => ({ imageCount: 0, answerCount: 0, example: null, score: -Infinity }));
  labels.forEach((predicted, image) => {
    const entry = statistics[corrections.get(image) ?? predicted];
    const score = corrections.has(image) ? -1 : confidences[image]; // corrected images are the atypical ones
    entry.imageCount++;
    entry.answerCount += corrections.has(image);
    if (score > entry.score) Object.assign(entry, { example: image, score });
  });
  return statistics;
});
