// @ts-check
// Fetches the page again every few seconds, and changes only what differs, so that focus, selection and scroll stay.

const interval = 2000;
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const notice = /** @type {HTMLElement} */ (document.querySelector("#status"));
const pause = /** @type {HTMLButtonElement} */ (document.querySelector("#pause"));
let paused = false;

/**
 * @param {ChildNode} shown
 * @param {ChildNode} fresh
 */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown instanceof HTMLDetailsElement && fresh instanceof HTMLDetailsElement) fresh.open = shown.open;
  if (!shown.cloneNode().isEqualNode(fresh.cloneNode())) return shown.replaceWith(fresh);
  const before = [...shown.childNodes];
  const after = [...fresh.childNodes];
  after.forEach((node, i) => (before[i] ? patch(before[i], node) : shown.appendChild(node)));
  before.slice(after.length).forEach((node) => node.remove());
}

async function refresh() {
  const response = await fetch(location.origin + location.pathname + location.search);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (!fresh) throw new Error(`HTTP ${response.status}`);
  const focused = document.activeElement;
  patch(main, fresh);
  if (focused instanceof HTMLAnchorElement && !focused.isConnected) {
    // Its row has moved.
    [...document.links].find((link) => link.href === focused.href)?.focus({ preventScroll: true });
  }
}

async function tick() {
  if (!paused && !document.hidden) {
    const said = await refresh().then(() => "", () => "tsugi is not answering; this is how things last stood.");
    if (notice.textContent !== said) notice.textContent = said;
  }
  setTimeout(tick, interval);
}

pause.hidden = false;
pause.addEventListener("click", () => {
  paused = !paused;
  pause.textContent = paused ? "Resume updates" : "Pause updates";
});
setTimeout(tick, interval);
