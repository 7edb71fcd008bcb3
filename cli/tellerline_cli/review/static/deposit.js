// The balancing view: a deposit's ticket, its checks, and their difference.
import { fetchImage } from "./api.js";
import { createElement, getElement } from "./dom.js";
import { formatMoney } from "./format.js";
import { drawImage } from "./images.js";
import { createRow } from "./rows.js";
import { state } from "./state.js";

let thumbnails = new Map(), shownDepositId = null;

// A deposit may have hundreds of checks, so each image is fetched when it scrolls into view.
const thumbnailObserver = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) {
    thumbnailObserver.unobserve(target);
    fetchImage(`items/${target.dataset.id}/images/front`).then((image) => image && drawImage(target, image));
  }
});

function getThumbnail(itemId) {
  if (!thumbnails.has(itemId)) {
    const canvas = createElement("canvas");
    canvas.dataset.id = itemId;
    thumbnailObserver.observe(canvas);
    thumbnails.set(itemId, canvas);
  }
  return thumbnails.get(itemId);
}

function createMemberRow(member, suspectId) {
  const row = createRow(member, member.id === suspectId ? "the likeliest cause" : undefined);
  row.firstChild.prepend(getThumbnail(member.id));
  return row;
}

export function renderDeposit() {
  const { deposit, money_style } = state.item;
  if (deposit.id !== shownDepositId) [thumbnails, shownDepositId] = [new Map(), deposit.id];
  const checks = deposit.members.filter(({ kind, status }) => kind === "check" && status !== "reject");
  const checkCents = checks.reduce((sum, { amount }) => sum + Math.round(100 * (amount ?? 0)), 0);
  const createTotal = (selector, label, amount) =>
    createElement(selector, createElement("small", label), createElement("strong", formatMoney(amount, money_style) || "–"));
  getElement("deposit").replaceChildren(
    createElement("div.balance",
      createTotal("p", deposit.members.some(({ kind }) => kind === "credit") ? "Ticket" : "Declared", deposit.total),
      Number(deposit.cash) !== 0 && createTotal("p", "Cash", deposit.cash),
      createTotal("p", checks.length === 1 ? "1 check" : `${checks.length} checks`, (checkCents / 100).toFixed(2)),
      createTotal(deposit.balanced ? "p.accept" : "p.reject", "Difference", deposit.difference)),
    createElement("ol.rows", ...deposit.members.map((member) => createMemberRow(member, deposit.suspect))));
}
