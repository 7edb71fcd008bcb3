// The dialog with a business day's totals, and the queue lengths.
import { getJson } from "./api.js";
import { createElement, getElement, showDialog, showError } from "./dom.js";
import { formatCount } from "./format.js";
import { QUEUE_LABELS } from "./list.js";

const TOTAL_LABELS = {
  received: "Received", accept: "Accepted", review: "Waiting", reject: "Rejected", failed: "Failed", exported: "Paid",
};
const amountFormat = new Intl.NumberFormat("en", { minimumFractionDigits: 2 });
const formatAmounts = (amounts) =>
  Object.entries(amounts).map(([currency, amount]) => `${amountFormat.format(amount)} ${currency}`).join(", ") || "0.00";

const createTableRow = (label, ...cells) =>
  createElement("tr", createElement("th", label), ...cells.map((cell) => createElement("td", cell)));

async function renderTotals(query) {
  const { day, totals, waiting } = await getJson("totals", query);
  getElement("day").value = day;
  getElement("day-totals").replaceChildren(
    createTableRow("", "Items", "Checks' amount"),
    ...Object.entries(TOTAL_LABELS).map(([name, label]) =>
      createTableRow(label, formatCount(totals[name].items), formatAmounts(totals[name].amounts))));
  getElement("waiting").replaceChildren(...Object.entries({ ...QUEUE_LABELS, failed: "Failed, to replay" })
    .map(([name, label]) => createTableRow(label, formatCount(waiting[name]))));
}

export const showTotals = () => renderTotals({}).then(() => showDialog("totals"), showError);

getElement("day").onchange = ({ target }) => target.value && renderTotals({ day: target.value }).catch(showError);
