// The comparison panes beside an item: its first presentment, its deposit, a reference, or its back.
import { fetchImage } from "./api.js";
import { formatSource, formatStatus, formatTime } from "./format.js";

function describeFirstPresentment(first) {
  const paymentStatus = first.status === "accept" && !first.source.record?.test ? "will be paid" : "has not been paid";
  const payment = first.is_paid ? "It has been paid." : `It is ${formatStatus(first)}, and ${paymentStatus}.`;
  return `${formatSource(first.source)} came on ${formatTime(first.received_at)}. ${payment}`;
}

/** Return the item's panes, the most relevant first. */
export function listPanes({ id, first, deposit, references, has_back, flagged_regions }) {
  const depositPane = deposit && { key: "deposit", label: "Deposit" };
  return [
    first && {
      key: "first", label: "Also presented", path: `items/${first.id}/images/front`,
      caption: describeFirstPresentment(first), signature: first.signature,
    },
    deposit?.status !== "accepted" && depositPane,
    ...references.map((reference, index) => ({
      key: reference.id, label: index ? `${index + 1}` : "Reference 1", path: `items/${id}/references/${reference.id}`,
      caption: `Enrolled by ${reference.by} on ${formatTime(reference.at)}.`, signature: reference.signature,
      flaggedRegions: flagged_regions,
    })),
    has_back && { key: "back", label: "Back", path: `items/${id}/images/back` },
    deposit?.status === "accepted" && depositPane,
  ].filter(Boolean);
}

export const loadPane = async (pane) => (pane ? { ...pane, image: pane.path && (await fetchImage(pane.path)) } : null);

export const loadDefaultPane = (item) => loadPane(listPanes(item)[0]);
