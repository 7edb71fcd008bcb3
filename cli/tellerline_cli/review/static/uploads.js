// Files that are dropped or chosen. They are sent one after another, while keying goes on.
import { WHOLE_DEPOSIT_REQUIRED_STATUS, postFiles } from "./api.js";
import { enqueueCommand } from "./commands.js";
import { createElement, getElement } from "./dom.js";
import { formatSource } from "./format.js";
import { refreshLists } from "./list.js";
import { createRow } from "./rows.js";
import { isEditable } from "./state.js";
import { openItem } from "./navigation.js";

let lastTask = Promise.resolve();

/** Upload the first of `pending` and remove it. A deposit ticket is sent with all the rest. */
async function uploadNext(pending) {
  const batch = pending.splice(0, 1);
  const postBatch = () => postFiles(batch.map(({ file }) => file), pending.length > 0);
  try {
    const items = await postBatch().catch((error) => {
      if (error.status !== WHOLE_DEPOSIT_REQUIRED_STATUS) throw error;
      batch.push(...pending.splice(0));
      return postBatch();
    });
    batch[0].placeholder.before(...items.map((item) => createRow(item, formatSource(item.source))));
    for (const { placeholder } of batch) placeholder.remove();
    refreshLists();
    const itemToOpen = items.find(({ status }) => status === "review") ?? items[0];
    enqueueCommand(() => itemToOpen && !isEditable() && openItem(itemToOpen.id));
  } catch (error) {
    for (const { file, placeholder } of batch) {
      Object.assign(placeholder, { textContent: `${file.name}: ${error.message}`, className: "pending reject" });
    }
  }
}

function queueUploads(files) {
  const pending = files
    .toSorted((first, second) => first.name.localeCompare(second.name, "en", { numeric: true }))
    .map((file) => ({ file, placeholder: createElement("li.pending", `Reading ${file.name} …`) }));
  getElement("uploads-section").hidden = false;
  getElement("uploads").append(...pending.map(({ placeholder }) => placeholder));
  lastTask = lastTask.then(async () => {
    while (pending.length) await uploadNext(pending);
  });
}

export function listenForUploads() {
  const fileInput = getElement("file"), hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const setDropping = (isDropping) => document.body.classList.toggle("dropping", isDropping);
  // The overlay takes no pointer events, so it never becomes the target of the drag.
  document.ondragenter = document.ondragover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    setDropping(true);
  };
  document.ondragleave = (event) => event.relatedTarget || setDropping(false);
  document.ondrop = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    setDropping(false);
    queueUploads([...event.dataTransfer.files]);
  };
  fileInput.onchange = () => {
    queueUploads([...fileInput.files]);
    fileInput.value = "";
  };
  getElement("clear-uploads").onclick = () => {
    for (const row of document.querySelectorAll("#uploads > :is([data-id], .reject)")) row.remove();
    getElement("uploads-section").hidden = !getElement("uploads").childElementCount;
  };
}
