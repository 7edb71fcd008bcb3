// The queue tabs, and the list of the selected queue or of a search, which grows as it is scrolled.
import { getJson } from "./api.js";
import { createButton, createElement, getElement, setAriaCurrent, showError } from "./dom.js";
import { formatCount } from "./format.js";
import { createRow } from "./rows.js";
import { state } from "./state.js";
import { selectQueue } from "./navigation.js";

export const QUEUE_LABELS = { all: "All", keying: "Keying", fraud: "Fraud", balancing: "Balancing", approval: "Approval" };
const PAGE_SIZE = 50, SCROLL_MARGIN_PIXELS = 600;
const list = getElement("list");
let searchText = null, hasMoreRows = false, lastTask = Promise.resolve();

function enqueueListUpdate(task) {
  lastTask = lastTask.then(task).catch(showError);
}

async function fetchRows(offset) {
  const query = searchText === null ? state.queueKind && { kind: state.queueKind } : { text: searchText };
  const items = await getJson(searchText === null ? "queue" : "search", { ...query, offset, limit: PAGE_SIZE });
  hasMoreRows = items.length === PAGE_SIZE;
  return items.map((item) => createRow(item));
}

async function refreshCounts() {
  const counts = await getJson("counts");
  getElement("queues").replaceChildren(...Object.entries(QUEUE_LABELS).map(([name, label]) => {
    const kind = name === "all" ? null : name;
    const tab = createButton("button", () => selectQueue(kind), label, " ", createElement("b", formatCount(counts[name])));
    return setAriaCurrent(tab, kind === state.queueKind);
  }));
}

/** Reload as many rows as the list has, and keep its scroll position. */
async function reloadRows() {
  const rows = [];
  do rows.push(...(await fetchRows(rows.length)));
  while (hasMoreRows && rows.length < list.childElementCount);
  const { scrollTop } = list, searchHeading = !rows.length ? "Nothing found" : searchText ? "Found" : "Today";
  list.replaceChildren(...rows);
  list.scrollTop = scrollTop;
  markCurrentRow();
  getElement("list-heading").textContent = searchText === null ? "Waiting, riskiest first" : searchHeading;
  getElement("close-search").hidden = searchText === null;
}

export const refreshLists = () => enqueueListUpdate(() => Promise.all([refreshCounts(), reloadRows()]));

/** List the items that match `text`, or the selected queue for null. */
export function showList(text) {
  enqueueListUpdate(() => {
    searchText = text;
    list.replaceChildren();
  });
  refreshLists();
}

export function removeRow(itemId) {
  if (searchText !== null || list.childElementCount <= PAGE_SIZE / 2) return refreshLists();
  enqueueListUpdate(() => {
    list.querySelector(`[data-id="${itemId}"]`)?.remove();
    return refreshCounts();
  });
}

export function markCurrentRow() {
  for (const row of document.querySelectorAll(".rows > [data-id]")) setAriaCurrent(row, row.dataset.id === state.item?.id);
}

list.onscroll = () => enqueueListUpdate(async () => {
  const isNearEnd = list.scrollHeight - list.scrollTop - list.clientHeight < SCROLL_MARGIN_PIXELS;
  if (hasMoreRows && isNearEnd) list.append(...(await fetchRows(list.childElementCount)));
});
addEventListener("queuechange", () => showList(null));
