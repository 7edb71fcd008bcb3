// Commands run one at a time, in the order of their keystrokes. A failure cancels those queued.
import { showError } from "./dom.js";

let lastTask = Promise.resolve(), generation = 0, pendingCount = 0;

function setPendingCount(count) {
  pendingCount = count;
  document.body.setAttribute("aria-busy", count > 0);
}

export const isIdle = () => pendingCount === 0;

export function cancelQueuedCommands() {
  generation += 1;
}

export function enqueueCommand(command) {
  const queuedGeneration = generation;
  setPendingCount(pendingCount + 1);
  lastTask = lastTask
    .then(() => queuedGeneration === generation && command())
    .catch((error) => {
      cancelQueuedCommands();
      dispatchEvent(new Event("commandfailed"));
      showError(error);
    })
    .finally(() => setPendingCount(pendingCount - 1));
}
