import { backend } from "ovda/backend.js";
import { QuestionQueue } from "ovda/components/question_queue.js";
import { html } from "ovda/html.js";
import { state } from "ovda/store.js";

export const ReviewView = () =>
  html`<${QuestionQueue}
    kind="corrections"
    groups=${state.value.groups}
    waitsForRefit=${backend.isLive}
    onSkippedChange=${backend.setSkipped}
    emptyText="There is nothing left to review."
  />`;
