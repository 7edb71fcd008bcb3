// An item as a row of a list. A click opens it.
import { createButton, createElement, setAriaCurrent } from "./dom.js";
import { enqueueAfterSave } from "./editor.js";
import { formatLabel, formatMoney, formatPercent, formatSource, formatStatus, formatTitle } from "./format.js";
import { state } from "./state.js";
import { openItem } from "./navigation.js";

const MIN_SHOWN_RISK = 0.1;

function createBadge(item) {
  if (item.status !== "review") return createElement(`small.${item.status}`, formatStatus(item));
  return createElement("small.reject", item.risk >= MIN_SHOWN_RISK && `risk ${formatPercent(item.risk)}`);
}

export function createRow(item, description = item.reason_codes.map(formatLabel).join(", ")) {
  const row = createElement("li", createButton("button", () => enqueueAfterSave(() => openItem(item.id)),
    createElement("strong", formatTitle(item)),
    createElement("span", formatMoney(item.amount, item.money_style)),
    createElement("small", description || formatSource(item.source)),
    createBadge(item)));
  row.dataset.id = item.id;
  return setAriaCurrent(row, item.id === state.item?.id);
}
