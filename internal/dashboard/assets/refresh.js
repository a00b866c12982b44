// @ts-check
// Fetches the page again every few seconds, and changes only what differs. What the reader has selected or focused is
// never moved or removed, and whenever the page is not current, it says so.

const interval = 2000;
const patience = 5000; // a process that is stopped takes a connection, and never answers

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const notice = /** @type {HTMLElement} */ (document.querySelector("#status"));
const pause = /** @type {HTMLButtonElement} */ (document.querySelector("#pause"));

let paused = false;
let heldBack = false; // the latest patch left something as it was, for the reader's sake
let timer = 0;
let round = 0; // only the latest refresh counts

function selection() {
  const selected = getSelection();
  return selected && !selected.isCollapsed ? selected.getRangeAt(0) : null;
}

/** @param {Node} node */
const isSelected = (node) => selection()?.intersectsNode(node) ?? false;

/** @param {Node} node */
const isInUse = (node) => isSelected(node) || node.contains(document.activeElement);

/**
 * Nodes without a key of their own are matched in order, among those of their kind.
 * @param {Node} node
 */
const keyOf = (node) => node.nodeName + (node instanceof Element ? ` ${node.id || node.getAttribute("data-key") || ""}` : "");

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown instanceof Element && fresh instanceof Element) {
    if (shown instanceof HTMLDetailsElement) fresh.toggleAttribute("open", shown.open);
    for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    patchChildren(shown, fresh);
  } else if (isSelected(shown)) {
    heldBack = true;
  } else {
    shown.nodeValue = fresh.nodeValue;
  }
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function patchChildren(shown, fresh) {
  const before = [...shown.childNodes];
  const unmatched = Map.groupBy(before, keyOf);
  const wanted = [...fresh.childNodes].map((node) => {
    const match = unmatched.get(keyOf(node))?.shift();
    if (match) patch(match, node);
    return match ?? node;
  });
  if (wanted.length === before.length && wanted.every((node, i) => node === before[i])) return;
  if (before.filter(isSelected).length > 1) {
    heldBack = true; // any change among them would change what is copied
    return;
  }
  for (const node of [...unmatched.values()].flat()) {
    if (!isInUse(node)) {
      node.remove();
      continue;
    }
    heldBack = true;
    if (node instanceof Element) node.classList.add("gone");
  }
  // Moving a node takes its focus and selection, so the others are moved round one that is in use.
  let next = shown.firstChild;
  for (const node of wanted) {
    if (node === next || (node.parentNode === shown && isInUse(node))) next = node.nextSibling;
    else shown.insertBefore(node, next);
  }
}

/** Returns what the reader is at, if that is on the screen. */
function landmark() {
  const focused = document.activeElement;
  const mark = selection() ?? (focused !== main && main.contains(focused) ? focused : null);
  const box = mark?.getBoundingClientRect();
  return box && box.top >= 0 && box.top < innerHeight ? mark : null;
}

/** @param {HTMLElement} fresh */
function show(fresh) {
  const mark = landmark();
  const top = mark?.getBoundingClientRect().top ?? 0;
  heldBack = false;
  patch(main, fresh);
  if (mark) scrollBy(0, mark.getBoundingClientRect().top - top);
}

/** @type {Record<number, string>} */
const refusals = {
  401: "You are signed out, or your key is no longer accepted. Reload the page to sign in.",
  403: "tsugi no longer takes requests at this address.",
  404: "This is no longer in the store.",
  503: "tsugi cannot read its store.",
};
const silent = "tsugi is not answering.";

/** @returns {Promise<HTMLElement | string>} the page's content, or why there is none */
async function load() {
  try {
    const address = location.origin + main.dataset.refresh; // without any password of the page's own
    const response = await fetch(address, { headers: { "X-Tsugi-Refresh": "1" }, signal: AbortSignal.timeout(patience) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
    if (!response.ok || !fresh) return ((fresh || response.status < 500) && refusals[response.status]) || silent;
    return fresh.dataset.viewer === main.dataset.viewer ? fresh : "Another key has signed in. Reload the page.";
  } catch {
    return silent;
  }
}

/**
 * @param {string} text
 * @param {boolean} [stale]
 */
function say(text, stale = false) {
  if (notice.textContent !== text) notice.textContent = text;
  document.body.classList.toggle("stale", stale);
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  if (paused) return say(`Updates are paused. This is how things stood at ${main.dataset.time}.`);
  if (document.hidden) return;
  const fresh = await load();
  if (mine !== round) return;
  if (typeof fresh === "string") {
    say(`${fresh} This page is stale: it is how things stood at ${main.dataset.time}.`, true);
  } else {
    show(fresh);
    say(heldBack ? "What you have selected is kept as it was." : "");
  }
  timer = setTimeout(refresh, interval);
}

if (main.dataset.refresh) {
  pause.hidden = false;
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume updates" : "Pause updates";
    refresh();
  });
  document.addEventListener("visibilitychange", refresh);
  timer = setTimeout(refresh, interval);
}
