// Keeps the open page current. The server renders everything; this fetches the same address again and patches what differs.

const refreshEvery = 2000;
const giveUpAfter = 10000;
// A page that takes the server long is asked for less often, so that open pages cannot keep it busy.
const restFactor = 20;

const root = document.documentElement;
const offlineBanner = document.getElementById("offline");

// patch makes the children of `shown` equal those of `fresh`. It keeps the nodes that it can, and with them the
// focus, the selection and the scroll position. An element with an id is followed to its new place.
function patch(shown, fresh) {
  const wantedIDs = new Set([...fresh.children].map((child) => child.id));
  const byID = new Map();
  for (const child of [...shown.children].filter((child) => child.id)) {
    if (wantedIDs.has(child.id)) byID.set(child.id, child);
    else child.remove();
  }
  let next = shown.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    const isAlike = next && !next.id && next.nodeName === wanted.nodeName;
    const kept = wanted.id ? byID.get(wanted.id) : isAlike && next;
    if (kept && kept === next) next = next.nextSibling;
    else shown.insertBefore(kept || wanted, next);
    if (kept) patchNode(kept, wanted);
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

function patchNode(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.matches("[data-keep], select:focus, [data-copied]")) return;
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  patch(shown, fresh);
}

function show(page) {
  const focused = document.activeElement;
  patch(document.body, page.body);
  document.title = page.title;
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true }); // moving a node blurs it
}

// setOffline takes the sentence that says why the page is not current, or nothing once it is.
function setOffline(why) {
  const isOffline = Boolean(why);
  root.classList.toggle("offline", isOffline);
  document.getElementById("pulse").hidden = isOffline;
  if (isOffline && offlineBanner.hidden) {
    offlineBanner.querySelector("span").textContent = document.body.querySelector("#pulse time").title;
    document.title = "Offline · " + document.title;
  }
  const heading = offlineBanner.querySelector("b");
  if (isOffline && heading.textContent !== why) heading.textContent = why;
  offlineBanner.hidden = !isOffline;
}

let timer;
let latest;
let shownAt = Date.now();

async function refresh() {
  clearTimeout(timer);
  latest?.abort();
  const mine = (latest = new AbortController());
  const began = Date.now();
  let rest = refreshEvery;
  let page;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.any([mine.signal, AbortSignal.timeout(giveUpAfter)]) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (page.documentElement.dataset.version === undefined) throw new Error("the answer is a proxy's");
    if (response.redirected || page.documentElement.dataset.version !== root.dataset.version) {
      location.reload(); // signed out, or upgraded
      return;
    }
    rest = Math.min(Math.max(rest, restFactor * (Date.now() - began)), giveUpAfter);
    if (response.status >= 429 && !document.getElementById("empty-screen")) {
      setOffline("The history cannot be read."); // what is shown is worth more than the error page
    } else {
      setOffline();
      show(page);
      shownAt = Date.now();
    }
  } catch (error) {
    if (mine.signal.aborted) return;
    if (page?.documentElement.dataset.version) reportError(error); // the fault is this script's
    setOffline("The connection is lost.");
  }
  if (!document.hidden) timer = setTimeout(refresh, rest);
}

// resume is for a tab that comes back into view, or a laptop that wakes: what it shows may be hours old.
function resume() {
  if (document.hidden) return;
  if (Date.now() - shownAt > 3 * giveUpAfter) setOffline("Reconnecting.");
  refresh();
}

function applyFilters(form) {
  const address = new URL(form.action);
  address.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", address);
  refresh();
}

async function copy(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(code); // a page on plain HTTP has no clipboard
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  button.dataset.copied = "";
  setTimeout(() => {
    delete button.dataset.copied;
    button.textContent = "Copy";
  }, 2000);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".command button")) copy(target);
});

let typing;
document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches(".filters")) return;
  clearTimeout(typing);
  typing = setTimeout(applyFilters, target.matches("select") ? 0 : 200, target.form);
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches(".filters")) return;
  event.preventDefault();
  applyFilters(event.target);
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.focus();
});

// The server writes times, and lays out axes, in the zone that this cookie names.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `jobherald-zone=${zone}; Path=${root.dataset.cookiePath}; Max-Age=31536000; SameSite=Lax`;

if (offlineBanner) {
  document.addEventListener("visibilitychange", resume);
  addEventListener("online", resume);
  timer = setTimeout(refresh, zone === root.dataset.zone ? refreshEvery : 0);
}
