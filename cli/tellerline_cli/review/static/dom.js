// DOM functions. Text from a check or a file name is inserted only as a text node, never as HTML.

export const getElement = (id) => document.getElementById(id);

/** Return a new element. `selector` is a tag name, optionally with classes: "span.chip.accept". */
export function createElement(selector, ...children) {
  const [tagName, ...classNames] = selector.split(".");
  const element = document.createElement(tagName);
  element.className = classNames.join(" ");
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export function createButton(selector, onClick, ...children) {
  return Object.assign(createElement(selector, ...children), { type: "button", onclick: onClick });
}

export function setAriaCurrent(element, isCurrent) {
  element.setAttribute("aria-current", isCurrent);
  return element;
}

export function showMessage(text, className = "") {
  Object.assign(getElement("message"), { textContent: text, title: text, className });
}

export const showError = (error) => showMessage(error.message, "reject");

/** Show a modal dialog, and resolve with its return value once it closes. */
export function showDialog(id) {
  const dialog = getElement(id);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true });
  });
}

export async function askConfirmation(question, buttonLabel) {
  getElement("question").textContent = question;
  getElement("confirm").textContent = buttonLabel;
  return (await showDialog("confirmation")) === "yes";
}
