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
    if (!fresh.hasAttribute(name) && name !== "open") shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  patch(shown, fresh);
}

const placesOfButtons = () => new Map([...document.querySelectorAll(".buttons")].map((form) => [form, form.getBoundingClientRect()]));

// restButtons has those that are new in their place ignore the pointer for a moment, since a click was meant for what was there.
function restButtons(before) {
  for (const [form, { x, y }] of placesOfButtons()) {
    const was = before.get(form);
    if (!was || Math.hypot(x - was.x, y - was.y) > 12) form.animate({ pointerEvents: ["none", "none"], opacity: [0.3, 1] }, 1000);
  }
}

function show(page) {
  const [focused, places] = [document.activeElement, placesOfButtons()];
  patch(document.body, page.body);
  restButtons(places);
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

// applyFilters makes each choice a step that Back undoes. The letters of one search are one step.
function applyFilters(form, isTyping) {
  const address = new URL(form.action);
  address.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  if (address.href === location.href) return;
  history[isTyping && history.state?.isTyping ? "replaceState" : "pushState"]({ isTyping }, "", address);
  refresh();
}

// restoreFilters is for Back and Forward. A field that someone has changed no longer follows its markup.
function restoreFilters() {
  const query = new URLSearchParams(location.search);
  for (const field of document.querySelectorAll(".filters :is(select, [type=search])")) field.value = query.get(field.name) ?? "";
}

const toast = document.getElementById("toast");
let toastTimer;

function tell(tone, title, advice = "") {
  const [words, heading, close] = ["p", "b", "button"].map((name) => document.createElement(name));
  heading.textContent = title;
  words.append(heading, advice);
  close.textContent = "Close";
  close.addEventListener("click", () => toast.replaceChildren());
  toast.className = "toast " + tone;
  toast.replaceChildren(words, close);
  clearTimeout(toastTimer);
  if (tone === "green") toastTimer = setTimeout(() => toast.replaceChildren(), 8000);
}

const sending = new WeakSet();

// act sends a form without leaving the page, so that a comment outlasts a refusal.
async function act(form, button) {
  if (sending.has(form)) return;
  sending.add(form);
  tell("grey", "Saving…");
  try {
    const response = await fetch(button.formAction, { method: "POST", body: new URLSearchParams(new FormData(form, button)), signal: AbortSignal.timeout(3 * giveUpAfter) });
    const outcome = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("empty");
    const tone = { 200: "green", 202: "yellow" }[response.status] ?? "red";
    if (outcome) tell(tone, outcome.querySelector("h2").textContent, outcome.querySelector("p").textContent);
    else tell("red", "That has not worked", `The answer has the status ${response.status}, and is not from the page. Reload it, and try again.`);
    if (outcome && response.ok) {
      form.reset();
      form.querySelector("details[open]")?.removeAttribute("open");
      (form.closest("article")?.querySelector(".name") ?? document.getElementById("main")).focus({ preventScroll: true }); // its button is about to go
    }
  } catch {
    tell("red", "No answer has come", "It may have been saved all the same. The alert will show whether it was.");
  }
  sending.delete(form);
  refresh();
}

// moveOnTimeline spares a keyboard the runs in between: up and down go from lane to lane, and left and right along one.
function moveOnTimeline(event) {
  const lane = event.target.closest(".lane");
  if (!lane || event.altKey || event.ctrlKey || event.metaKey) return;
  const links = [...lane.querySelectorAll("a:not([tabindex])")];
  const place = links.indexOf(event.target);
  const nameOf = (other) => other?.querySelector(".name");
  const next = { ArrowLeft: links[place - 1], ArrowRight: links[place + 1], ArrowUp: nameOf(lane.previousElementSibling), ArrowDown: nameOf(lane.nextElementSibling) }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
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
  for (const choice of document.querySelectorAll(".buttons details[open]")) {
    if (!choice.closest("form").contains(target)) choice.open = false;
  }
});

let typing;
document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches(".filters")) return;
  clearTimeout(typing);
  const isTyping = !target.matches("select");
  typing = setTimeout(applyFilters, isTyping ? 200 : 0, target.form, isTyping);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches(".filters, .buttons")) return;
  event.preventDefault();
  if (form.matches(".filters")) applyFilters(form, false);
  else act(form, event.submitter);
});

addEventListener("popstate", async () => {
  clearTimeout(typing);
  restoreFilters();
  await refresh();
  restoreFilters(); // a menu may only now have the option
});

document.addEventListener("keydown", moveOnTimeline);
document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.focus();
});

// The server writes times, and lays out axes, in the zone that this cookie names.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `jobherald-zone=${zone}; Path=${root.dataset.cookiePath}; Max-Age=31536000; SameSite=Lax`;

new ResizeObserver(([{ target }]) => root.style.setProperty("--top", target.offsetHeight + "px")).observe(document.getElementById("top"));

if (offlineBanner) {
  addEventListener("pageshow", restoreFilters); // a browser fills in what the fields last had
  document.addEventListener("visibilitychange", resume);
  addEventListener("online", resume);
  timer = setTimeout(refresh, zone === root.dataset.zone ? refreshEvery : 0);
}
