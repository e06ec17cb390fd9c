// Orders the classes of the answer panel.
import { normalizeText } from "ovda/format.js";
import { state } from "ovda/store.js";

export const MAX_SHORTCUT_COUNT = 9;
const MAX_VOTE_COUNT = 100;

const listLabels = () =>
  [...state.value.classes.keys()].filter((label) => !state.value.classes[label].isUnlisted);

// Returns the classes whose names contain `text`: exact matches first, then prefix matches.
export function searchClasses(text) {
  const query = normalizeText(text);
  const names = state.value.classes.map(({ name }) => normalizeText(name));
  const rankMatch = (label) => (names[label] === query ? 0 : names[label].startsWith(query) ? 1 : 2);
  return listLabels()
    .filter((label) => names[label].includes(query))
    .sort((a, b) => rankMatch(a) - rankMatch(b));
}

// Returns all classes but "none of these". If each has a digit key it keeps it; else likely ones come first.
export function rankClasses(images) {
  const { labels, runnerUps, noneLabel } = state.value;
  const candidates = listLabels().filter((label) => label !== noneLabel);
  if (candidates.length <= MAX_SHORTCUT_COUNT) return candidates;
  const votes = new Map();
  for (const image of images.slice(0, MAX_VOTE_COUNT)) {
    votes.set(labels[image], (votes.get(labels[image]) ?? 0) + 2);
    votes.set(runnerUps[image], (votes.get(runnerUps[image]) ?? 0) + 1);
  }
  return candidates.sort((a, b) => (votes.get(b) ?? 0) - (votes.get(a) ?? 0));
}
