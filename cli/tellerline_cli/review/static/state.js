// The window's shared state. Modules change it, and then call their own render functions.

export const state = {
  reviewer: "",
  queueKind: null, // Null selects all queues.
  item: null, // The server's view of the item on screen.
  front: null, // The image of its front.
  pane: null, // The selected comparison pane.
  fieldName: null, // The selected field. Null selects the decision step.
};

export const getField = (name = state.fieldName) => state.item?.fields.find((field) => field.name === name);

export const isEditable = () => state.item?.status === "review" && !state.item.leased_to;

/** Return the codes of the holds that accepting the item would override. */
export const listHolds = () => state.item.reason_codes.filter((code) => !["awaiting_decision", "deposit_held"].includes(code));
