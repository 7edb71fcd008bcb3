// The item's title, banners, holds, history and action buttons.
import { releaseMovedCopies } from "./decisions.js";
import { createButton, createElement, getElement } from "./dom.js";
import { formatCount, formatLabel, formatMoney, formatPercent, formatSource, formatStatus, formatTime, formatTitle, formatValue } from "./format.js";
import { isEditable, listHolds, state } from "./state.js";

const ACTION_LABELS = {
  accept: "Accepted", reject: "Rejected", enroll: "Enrolled as a reference", reopen: "Reopened",
  request_approval: "Approval requested", dismiss: "Released as a moved copy",
  process: "Read", repeat: "Read again", rescreen: "Checked again", duplicate: "A copy was accepted",
  deposit: "Its deposit changed", retake: "Replaced by a retake", return: "Returned",
};

function createBanners({ source: { record }, leased_to, approval_requester, moved_count, reason_codes, status }) {
  const banners = [];
  const addBanner = (className, ...children) => banners.push(createElement(`p.banner.${className}`, ...children));
  if (leased_to) addBanner("review", `${leased_to} has this item open in another window.`);
  if (status === "failed") addBanner("reject", "This item failed. `tellerline replay` tries it again.");
  if (record?.type === "return") addBanner("reject", `A return, not a check to pay. Return reason: ${record.return_reason ?? "none"}.`);
  else if (reason_codes.includes("not_payable")) addBanner("reject", "This item is not presented for payment.");
  if (record?.test) addBanner("review", "This item is from a test cash letter. It is never exported or sent.");
  if (approval_requester) addBanner("review", `${approval_requester} would accept this, and a second person has to approve.`);
  if (moved_count) {
    addBanner("review", "Files that were processed before have come again from another path. Releasing them pays nothing twice.",
      createButton("button", releaseMovedCopies, `Release all ${formatCount(moved_count)}`));
  }
  return banners;
}

function describeHistoryEntry({ action, field, before, after, status, reason_codes }) {
  const formatKeyed = (value) => formatValue(field, value, state.item.money_style) || "nothing";
  if (action === "correct") return `Keyed ${formatLabel(field)}: ${formatKeyed(before)} → ${formatKeyed(after)}`;
  const label = ACTION_LABELS[action] ?? formatLabel(action);
  return status ? `${label}: ${reason_codes.map(formatLabel).join(", ") || formatStatus({ status })}` : label;
}

function renderHistory({ history, export_ids }) {
  getElement("history").replaceChildren(
    ...history.map((entry) =>
      createElement("li", describeHistoryEntry(entry), createElement("small", `${entry.by} · ${formatTime(entry.at)}`))),
    ...export_ids.map((exportId) => createElement("li", `Paid in ${exportId}`)));
}

function renderReasons({ reasons, overridden, first, status }) {
  const formatReason = ({ message }) => (first ? message.replace(first.id, formatSource(first.source)) : message);
  const listItems = [
    ...reasons.filter(({ code }) => code !== "awaiting_decision").map((reason) => createElement("li", formatReason(reason))),
    ...overridden.map((reason) => createElement("li.overridden", `Overridden: ${formatReason(reason)}`)),
  ];
  getElement("reasons-heading").textContent = !listItems.length ? "No holds" : status === "review" ? "Why it is held" : "Reasons";
  getElement("reasons").replaceChildren(...listItems);
}

function getAcceptLabel({ approval_requester, needs_approval }) {
  if (approval_requester) return "Approve";
  return needs_approval ? "Request approval" : listHolds().length ? "Accept anyway" : "Accept";
}

function renderActions(item) {
  Object.assign(getElement("accept"), {
    textContent: getAcceptLabel(item), hidden: !isEditable(), disabled: item.approval_requester === state.reviewer,
  });
  getElement("reject").hidden = !isEditable();
  getElement("reopen").hidden = item.status === "review" || !item.is_reopenable;
  getElement("enroll").hidden = !(item.status === "accept" && item.kind === "check" && state.front);
}

export function renderItem() {
  const { item } = state;
  const details = [formatSource(item.source), item.risk !== null && `fraud risk ${formatPercent(item.risk)}`];
  getElement("name").textContent = `${formatTitle(item)}  ${formatMoney(item.amount, item.money_style)}`.trim();
  Object.assign(getElement("status"), { textContent: formatStatus(item), className: `chip ${item.status}` });
  Object.assign(getElement("subtitle"), { textContent: details.filter(Boolean).join(" · "), title: item.source.name });
  getElement("banners").replaceChildren(...createBanners(item));
  renderReasons(item);
  renderHistory(item);
  renderActions(item);
}
