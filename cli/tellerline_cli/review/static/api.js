// Requests to the desk's server, with sign-in whenever it refuses the credential.
import { getElement, showDialog } from "./dom.js";

export const STALE_ITEM_STATUS = 409, SECOND_ENTRY_REQUIRED_STATUS = 428, WHOLE_DEPOSIT_REQUIRED_STATUS = 428;
const FORBIDDEN_STATUS = 403;

// A reload keeps the window's id, and so its leases. A duplicated tab gets a new id.
const windowId = sessionStorage.getItem("windowId") ?? crypto.randomUUID();
sessionStorage.removeItem("windowId");
addEventListener("pagehide", () => sessionStorage.setItem("windowId", windowId));

const parseToken = (url) => url.match(/[?&]token=([\w-]+)/)?.[1];
let credential = sessionStorage.getItem("credential") ?? parseToken(location.search) ?? "";
let pendingSignIn = null;

async function signIn(reason) {
  getElement("sign-in-reason").textContent = reason;
  await showDialog("sign-in");
  const text = getElement("credential").value.trim();
  getElement("credential").value = "";
  credential = encodeURIComponent(parseToken(text) ?? text);
  sessionStorage.setItem("credential", credential);
  pendingSignIn = null;
  dispatchEvent(new Event("signin"));
}

export function signOut() {
  sessionStorage.removeItem("credential");
  location.reload();
}

async function sendRequest(path, { headers, ...options } = {}) {
  const sentCredential = credential;
  const response = await fetch(`/api/${path}`, {
    ...options,
    headers: { ...headers, Authorization: `Bearer ${credential}`, "X-Window-Id": windowId },
  }).catch(() => {
    throw new Error("The desk's server does not answer. Start it again, then retry.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  if (response.status !== FORBIDDEN_STATUS) throw Object.assign(new Error(error), { status: response.status });
  const urlToken = parseToken(location.search);
  if (urlToken && sentCredential === sessionStorage.getItem("credential") && !pendingSignIn) {
    sessionStorage.removeItem("credential");
    credential = urlToken;
  } else if (sentCredential === credential) {
    await (pendingSignIn ??= signIn(error));
  }
  return sendRequest(path, { headers, ...options });
}

export const getJson = async (path, query = {}) =>
  (await sendRequest(`${path}?${new URLSearchParams(query)}`)).json();

/** With `keepalive`, a decision still arrives if the window is closed straight after it. */
export async function postJson(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await sendRequest(path, { method: "POST", headers, body: JSON.stringify(body), keepalive: true })).json();
}

export async function postFiles(files, hasNext) {
  const body = new FormData();
  for (const file of files) body.append("files", file);
  return (await sendRequest(`uploads?has_next=${hasNext}`, { method: "POST", body })).json();
}

/** Resolve with a decoded image, or with null if there is none. */
export const fetchImage = (path) =>
  sendRequest(path).then((response) => response.blob()).then(createImageBitmap).catch(() => null);
