// The one input that every field is keyed in. It buffers the keystrokes that arrive during a save.
import { getElement } from "./dom.js";

const input = getElement("value");
let prefilledText = "", pendingSaveCount = 0, hasTyped = false;

export const isSavePending = () => pendingSaveCount > 0;
export const isLocked = () => input.readOnly;
/** Retyping the prefilled text counts as an edit, so that the Enter after it is not debounced. */
export const isEdited = () => input.value !== prefilledText || (hasTyped && input.value !== "");

export function showPrompt(text, className = "") {
  Object.assign(getElement("prompt"), { textContent: text, className });
}

export function focusInput() {
  if (!document.querySelector("dialog[open], #search:focus")) input.focus({ preventScroll: true });
}

/** Return the text and empty the input. `showText` or `restoreInvalidText` has to follow. */
export function consumeText() {
  const text = input.value;
  input.value = prefilledText = "";
  hasTyped = false;
  pendingSaveCount += 1;
  return text;
}

/** Prefill the input with `text` and select it, unless the reviewer has typed ahead. */
export function showText(text) {
  const hasTypedAhead = isSavePending() && (input.value !== "" || pendingSaveCount > 1);
  pendingSaveCount = Math.max(pendingSaveCount - 1, 0);
  if (hasTypedAhead) return;
  hasTyped = false;
  Object.assign(input, { value: (prefilledText = text), readOnly: false }).select();
  focusInput();
}

/** Ignore keys until `unlockInput`, because those being typed were meant for another field. */
export function lockInput(message) {
  hasTyped = false;
  Object.assign(input, { value: prefilledText, readOnly: true });
  showPrompt(`${message} Press Esc, and key what followed again.`, "reject");
}

/** Restore `text` to the input, and show the error `message`. */
export function restoreInvalidText(text, message) {
  const hasTypedAhead = isEdited() || pendingSaveCount > 1;
  pendingSaveCount = 0;
  prefilledText = "";
  if (hasTypedAhead) lockInput(message);
  else showPrompt(message, "reject");
  Object.assign(input, { value: text }).select();
  focusInput();
}

export function unlockInput() {
  Object.assign(input, { readOnly: false }).select();
}

input.oninput = () => {
  hasTyped = true;
};
addEventListener("commandfailed", () => {
  pendingSaveCount = 0;
});
