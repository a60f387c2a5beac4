// Signs in, shows the pages that the server renders, and keeps them current. It builds no markup from data.

const BASE = location.pathname.slice(0, location.pathname.lastIndexOf("/") + 1);
const ARM_AFTER_MS = 700;
const LONGEST_PRESS_MS = 1500;

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} selector @param {ParentNode} within */
const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

const page = element("page");
/** @type {{ createHTML(html: string): string }} */
const markup = Reflect.get(window, "trustedTypes")?.createPolicy("pages", { createHTML: String }) ?? {
  createHTML: String,
};

/** The path and query of the page on screen. */
let shown = "";
/** The markup of the page and of each item on it, as the server sent it. */
let sent = { page: "", items: /** @type {Map<string, string>} */ (new Map()) };
/** Refreshes take turns. */
let refreshing = Promise.resolve();
let posting = false;
/** The server is a door's own, which ends when the door does. */
let temporary = false;
/** An answer was given here, and the page has shown no waiting question since. */
let hasAnswered = false;
/** Ends when the pointer is let go. A click is lost if what it began on is replaced before then. */
let pressing = Promise.resolve();
let armTimer = 0;
let toastTimer = 0;
let listening = new AbortController();

const here = () => location.pathname + location.search;
/** The cards, rows and steps that are still current. @param {ParentNode} within */
const items = (within) => all("[data-item]:not(.gone)", within);

/** @param {string} path @param {RequestInit} options */
function request(path, options = {}) {
  const headers = {
    "x-sayso-token": localStorage.getItem("token") ?? "",
    "x-sayso-tenant": sessionStorage.getItem("tenant") ?? "",
    "content-type": "application/json",
  };
  return fetch(`${BASE}api/${path}`, { ...options, headers });
}

/** Shows one of the document's notices in place of the page, or none. @param {string} id */
function showNotice(id) {
  for (const notice of all("#notices section")) notice.hidden = notice.id !== id;
  if (!id) return;
  listening.abort();
  shown = "";
  page.replaceChildren();
  element("news").hidden = true;
  element("navigation").replaceChildren();
  document.title = "sayso";
}

/** @param {string} text @param {string} [undo] The body of the request that takes back what was just done. */
function toast(text, undo) {
  element("outcome").textContent = text;
  element("take-back").hidden = !undo;
  element("take-back").dataset.body = undo;
  clearTimeout(toastTimer);
  if (text) toastTimer = setTimeout(() => toast(""), undo ? 15_000 : 6000);
}

/** @param {boolean} offline */
function setOffline(offline) {
  element("offline").hidden = !offline;
  for (const button of all("[data-post]")) button.toggleAttribute("disabled", offline);
}

function lostContact() {
  if (!temporary) {
    setOffline(true);
    return;
  }
  showNotice(hasAnswered ? "answered" : "closed");
}

/** A click that was meant for something else must not approve what has just moved under the pointer. */
function disarm() {
  page.classList.add("disarmed");
  clearTimeout(armTimer);
  armTimer = setTimeout(() => page.classList.remove("disarmed"), ARM_AFTER_MS);
}

/** Runs `change`, and keeps the focus, the open folds and the scrolled boxes. @param {() => void} change */
function keepingPlace(change) {
  const focused = document.activeElement?.closest("[id]")?.id;
  const opened = all("details[open]").map((details) => details.id);
  const scrolled = all(".value[id]").map((value) => /** @type {const} */ ([value.id, value.scrollTop]));
  change();
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  for (const [id, top] of scrolled) if (top) document.getElementById(id)?.scrollTo(0, top);
  if (focused && document.activeElement === document.body) {
    document.getElementById(focused)?.focus({ preventScroll: true });
  }
  showTimes();
}

/** Puts a whole page in place. Only the reader's own action, or a page with no items, leads here. @param {HTMLElement} content */
function replace(content) {
  sent = { page: content.innerHTML, items: new Map(items(content).map((item) => [item.id, item.outerHTML])) };
  if (sent.items.size > 0) hasAnswered = false;
  if (shown !== here()) page.replaceChildren();
  keepingPlace(() => page.replaceChildren(content));
  shown = here();
  element("news").hidden = true;
  disarm();
}

/**
 * Brings the page up to date as far as that moves nothing, and offers the rest.
 * @param {HTMLElement} content @param {HTMLElement} [acted] The item whose button was just pressed.
 */
async function merge(content, acted) {
  const fresh = new Map(items(content).map((item) => [item.id, item]));
  const current = items(page);
  let isBehind = false;
  for (const item of current) {
    const next = fresh.get(item.id);
    if (next && next.outerHTML !== sent.items.get(item.id) && !update(item, next, item === acted)) isBehind = true;
  }
  const ids = new Set(current.map((item) => item.id));
  const order = [...fresh.values()];
  let added = order.filter((item) => !ids.has(item.id));

  // A timeline grows at its end, where nothing has to make room.
  const [list] = all("[data-grows]", page);
  const end = order.findIndex((item) => item.id === list?.lastElementChild?.id);
  if (end >= 0) {
    for (const item of order.slice(end + 1)) sent.items.set(item.id, item.outerHTML);
    list.append(...order.slice(end + 1));
    showTimes();
    added = [];
  }
  if (added.length > 0) hasAnswered = false;
  const news = element("news");
  news.textContent = added.length > 0 ? `${added.length} new` : "Show changes";
  news.dataset.first = added[0]?.id ?? "";
  news.hidden = added.length === 0 && !isBehind;
  await bury(
    current.filter((item) => !fresh.has(item.id)),
    acted,
  );
}

/** Gives an item its new content, unless that would move something or change a button. Says whether it did.
 * @param {HTMLElement} item @param {HTMLElement} next @param {boolean} isWanted */
function update(item, next, isWanted) {
  if (!isWanted && item.querySelector("[data-post]")) return false;
  const [html, old, { height, bottom }] = [next.outerHTML, [...item.childNodes], item.getBoundingClientRect()];
  keepingPlace(() => item.replaceChildren(...next.childNodes));
  const mayGrow = isWanted || bottom > innerHeight || item.matches("[data-grows] > :last-child");
  if (!mayGrow && Math.abs(item.getBoundingClientRect().height - height) > 0.5) {
    keepingPlace(() => item.replaceChildren(...old));
    return false;
  }
  sent.items.set(item.id, html);
  return true;
}

/** Leaves each item that has ended in its place, under a line that says what became of it.
 * @param {HTMLElement[]} missing @param {HTMLElement} [acted] */
async function bury(missing, acted) {
  const cards = missing.filter((item) => item.matches("article")).map((item) => item.id);
  const reply = cards.length > 0 ? await request("fates", { method: "POST", body: JSON.stringify(cards) }) : undefined;
  /** @type {Record<string, string | null>} */
  const fates = reply?.ok ? await reply.json() : {};
  for (const item of missing) {
    const text = fates[item.id] ?? item.dataset.gone ?? (item === acted ? element("outcome").textContent : "");
    if (!text) continue;
    const hadFocus = item.contains(document.activeElement);
    for (const child of all(":scope > *", item)) child.inert = true;
    item.classList.add("gone");
    item.append(Object.assign(document.createElement("p"), { className: "fate", textContent: text }));
    if (hadFocus) item.focus({ preventScroll: true });
  }
}

/** What led to a refresh: a change that the reader did not make, their wish for the whole page, or their button.
 * @typedef {"change" | "wish" | HTMLElement} Cause */

/** @param {string} html @param {Cause} cause */
async function show(html, cause) {
  const template = document.createElement("template");
  template.innerHTML = markup.createHTML(html);
  const [navigation, content] = /** @type {HTMLElement[]} */ ([...template.content.children]);
  // Replacing it for nothing would close an open list of tenants.
  if (!navigation.isEqualNode(element("navigation").firstChild)) {
    keepingPlace(() => element("navigation").replaceChildren(navigation));
  }
  document.title = content.dataset.title ?? "sayso";
  temporary = "temporary" in content.dataset;
  showNotice("");

  const isBare = !page.querySelector("[data-item]");
  if (cause === "wish" || shown !== here()) {
    replace(content);
  } else if (cause !== "change") {
    const remain = new Set(items(content).map((item) => item.id));
    // A card that nobody has seen must not take the place of the one that was just answered.
    const hasCard = content.querySelector("article[data-item]");
    if (hasCard || items(page).some((item) => remain.has(item.id))) await merge(content, cause);
    else replace(content);
  } else if ("still" in content.dataset) {
    return;
  } else if (!isBare || page.querySelector("form:focus-within")) {
    await merge(content);
  } else if (content.innerHTML !== sent.page) {
    replace(content);
  }
  drawFlows();
}

/** @param {Cause} cause */
function refresh(cause = "change") {
  refreshing = refreshing.then(() => fetchPage(cause));
  return refreshing;
}

/** @param {Cause} cause */
async function fetchPage(cause) {
  if (posting && cause === "change") return;
  const [wanted, query] = [here(), new URLSearchParams(location.search)];
  query.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  if (cause === "change" && shown === wanted && page.querySelector("[data-still]")) query.set("menu_only", "true");
  try {
    const response = await request(`pages/${location.pathname.slice(BASE.length) || "questions"}?${query}`);
    const html = await response.text();
    await pressing;
    if (wanted !== here()) return;
    setOffline(false);
    if (response.status === 401) signedOut();
    else if (!response.ok) toast(html);
    else await show(html, cause);
  } catch {
    if (!posting) lostContact();
  }
}

/** A sign-in link may open in another tab, which is then to show the question that this one was opened for. */
function signedOut() {
  if (new URLSearchParams(location.search).has("question")) localStorage.setItem("wanted", here());
  showNotice("signed-out");
}

/** Follows changes while the tab is on screen. That also tells sayso that it need not open another. */
async function listen() {
  listening.abort();
  if (document.hidden || !localStorage.getItem("token")) return;
  const { signal } = (listening = new AbortController());
  try {
    const events = (await request("changes", { signal })).body?.getReader();
    // oxlint-disable-next-line no-await-in-loop -- events come one after another
    while (events && !(await events.read()).done) await refresh();
  } catch {
    // The next refresh finds out why.
  }
  if (signal.aborted) return;
  await refresh();
  setTimeout(() => signal.aborted || listen(), 1000);
}

/** @param {HTMLElement} button */
async function post(button) {
  if (posting || ("grants" in button.dataset && page.classList.contains("disarmed"))) return;
  posting = true;
  page.setAttribute("aria-busy", "true");
  const item = /** @type {HTMLElement} */ (button.closest("[data-item]") ?? button);
  try {
    const response = await request(button.dataset.post ?? "", { method: "POST", body: button.dataset.body ?? "{}" });
    const outcome = await response.text();
    toast(response.status === 401 ? "That was not done: you are signed out." : outcome, response.ok ? button.dataset.undo : "");
    if (button.dataset.post === "answer") {
      hasAnswered = response.ok;
      await request("received", { method: "POST" }).catch(() => undefined);
    }
  } catch {
    toast("The console did not reply, so that may not have been done.");
  }
  posting = false;
  await refresh(button.id === "take-back" ? "wish" : item);
  if (items(page).length > 0) hasAnswered = false;
  page.removeAttribute("aria-busy");
  // Focus goes to an item and never to a button, so that a repeated key answers nothing.
  if (document.activeElement === document.body) {
    (item.isConnected ? item : all("[data-stop], h1", page)[0])?.focus({ preventScroll: true });
  }
}

/** Notes where the reader is, for when they come back. */
function notePlace() {
  const opened = all("details[open]", page).map((details) => details.id);
  history.replaceState({ top: scrollY, focused: document.activeElement?.closest("[id]")?.id, opened }, "");
}

function returnToPlace() {
  if (!history.state) return revealTarget();
  for (const id of history.state.opened) document.getElementById(id)?.setAttribute("open", "");
  scrollTo(0, history.state.top);
  document.getElementById(history.state.focused)?.focus({ preventScroll: true });
}

/** @param {string} url */
async function go(url) {
  notePlace();
  history.pushState(null, "", url);
  await refresh("wish");
  scrollTo(0, 0);
  all("h1", page)[0]?.focus({ preventScroll: true });
  revealTarget();
}

async function showNews() {
  const first = element("news").dataset.first ?? "";
  await refresh("wish");
  document.getElementById(first)?.focus();
}

function revealTarget() {
  const target = document.getElementById(location.hash.slice(1));
  target?.scrollIntoView({ block: "center" });
  /** @type {HTMLElement | null | undefined} */ (target?.closest("[tabindex]"))?.focus({ preventScroll: true });
}

function showTimes() {
  const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
  const clock = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });
  for (const time of all("time")) {
    const date = new Date(time.getAttribute("datetime") ?? "");
    const minutes = Math.round((date.getTime() - Date.now()) / 60_000);
    time.title = clock.format(date);
    if ("clock" in time.dataset) time.textContent = clock.format(date);
    else if (minutes === 0) time.textContent = "just now";
    else if (Math.abs(minutes) < 60) time.textContent = relative.format(minutes, "minute");
    else if (Math.abs(minutes) < 1440) time.textContent = relative.format(Math.round(minutes / 60), "hour");
    else time.textContent = date.toLocaleDateString([], { dateStyle: "medium" });
  }
}

/** Draws an arrow from each result to the arguments that it fed. Those of one result and colour share a lane. */
function drawFlows() {
  const picture = document.getElementById("flows");
  if (!picture) return;
  const frame = picture.getBoundingClientRect();
  /** @param {Element} node */
  const middle = (node) => {
    const box = node.getBoundingClientRect();
    return Math.round(box.top + box.height / 2 - frame.top);
  };
  const fed = all("[data-fed-by]");
  /** @type {number[]} Where each lane becomes free. */
  const lanes = [];
  const arrows = all("[data-result]").flatMap((result) => {
    const own = fed.filter((end) => end.dataset.fedBy === result.dataset.result);
    return [...new Set(own.map((end) => end.dataset.tone ?? ""))].flatMap((tone) => {
      const from = middle(result);
      const ends = own.filter((end) => end.dataset.tone === tone).map(middle);
      const free = lanes.findIndex((end) => end < from);
      const lane = free < 0 ? lanes.length : free;
      lanes[lane] = Math.max(...ends);
      return ends.map((to) => ({ from, to, lane, tone }));
    });
  });
  const right = frame.width;
  const step = Math.min(12, (right - 16) / Math.max(1, lanes.length - 1));
  const paths = arrows.map(({ from, to, lane, tone }) => {
    const x = right - 14 - lane * step;
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    path.setAttribute("class", tone);
    path.setAttribute("d", `M${right} ${from}H${x + 7}q-7 0-7 7V${to - 7}q0 7 7 7H${right - 1}m-5-4l5 4-5 4`);
    return path;
  });
  picture.replaceChildren(...paths.toReversed());
}

/** Leaves for the identity provider. */
async function beginSignIn() {
  const url = await signInStep("begin");
  if (!url) return;
  sessionStorage.setItem("return", location.href);
  location.assign(url);
}

/** Back from the provider: trades its reply for a session, and goes to the page that was first asked for. */
async function finishSignIn() {
  const body = JSON.stringify(Object.fromEntries(new URLSearchParams(location.search)));
  history.replaceState(null, "", sessionStorage.getItem("return") ?? BASE);
  const token = await signInStep("finish", body);
  if (token) localStorage.setItem("token", token);
}

/** The reply, or nothing once the page says why not. @param {string} step @param {string} [body] */
async function signInStep(step, body) {
  const response = await request(`staff/${step}`, { method: "POST", body }).catch(() => undefined);
  const reply = (await response?.text()) ?? "the console cannot be reached";
  if (response?.ok) return reply;
  element("sign-in-note").textContent = `You were not signed in: ${reply}.`;
  return "";
}

async function start() {
  if (location.pathname === `${BASE}signed-in` && document.getElementById("sign-in")) await finishSignIn();
  const code = /^#([0-9a-f]{40})$/.exec(location.hash)?.[1];
  if (code) {
    history.replaceState(null, "", localStorage.getItem("wanted") ?? here());
    const response = await request("sign-in", { method: "POST", body: JSON.stringify({ code }) });
    const reply = await response.text();
    if (!response.ok) return showNotice(reply === "stolen" ? reply : "stale");
    localStorage.setItem("token", reply);
  }
  localStorage.removeItem("wanted");
  const tenant = new URLSearchParams(location.search).get("tenant");
  if (tenant !== null && /^[\w-]*$/.test(tenant)) sessionStorage.setItem("tenant", tenant);
  await refresh("wish");
  returnToPlace();
  if (shown) await listen();
}

document.addEventListener("click", (event) => {
  const target = /** @type {Element} */ (event.target).closest("[data-post], a[href]");
  // The second half of a double click would land on the next item.
  if (target instanceof HTMLButtonElement && event.detail < 2) void post(target);
  if (target instanceof HTMLAnchorElement && !(event.metaKey || event.ctrlKey || event.shiftKey)) {
    event.preventDefault();
    void go(target.href);
  }
});

document.addEventListener("pointerdown", () => {
  pressing = new Promise((resolve) => {
    addEventListener("pointerup", () => setTimeout(resolve), { once: true });
    // A menu that the press opens keeps the release to itself.
    setTimeout(resolve, LONGEST_PRESS_MS);
  });
});
document.getElementById("sign-in")?.addEventListener("click", () => void beginSignIn());
element("news").addEventListener("click", () => void showNews());
document.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = [...new FormData(/** @type {HTMLFormElement} */ (event.target))].filter(([, value]) => value !== "");
  const focused = document.activeElement?.id ?? "";
  const query = new URLSearchParams(fields.map(([name, value]) => [name, String(value)]));
  void go(`${location.pathname}?${query}`).then(() => document.getElementById(focused)?.focus());
});
document.addEventListener("change", (event) => {
  if (event.target !== element("tenant")) return;
  sessionStorage.setItem("tenant", /** @type {HTMLSelectElement} */ (event.target).value);
  void go(location.pathname).then(listen);
});

// No key answers: a page that opens by itself gets the keys that were meant for another window.
document.addEventListener("keydown", (event) => {
  if (event.metaKey || event.ctrlKey || event.altKey || /** @type {Element} */ (event.target).matches("input, select")) return;
  if (event.key === "/" && document.getElementById("search")) {
    event.preventDefault();
    element("search").focus();
  }
  if (/^[1-9]$/.test(event.key)) all("nav a")[Number(event.key) - 1]?.click();
  if (event.key === "j" || event.key === "k") {
    const stops = all("[data-stop]");
    const current = stops.findIndex((stop) => stop.contains(document.activeElement));
    stops[Math.max(0, current + (event.key === "j" ? 1 : -1))]?.focus();
  }
});

document.addEventListener("visibilitychange", () => {
  disarm();
  if (shown) void listen();
});
addEventListener("focus", disarm);
history.scrollRestoration = "manual";
addEventListener("beforeunload", notePlace);
addEventListener("popstate", () => void start());
new ResizeObserver(drawFlows).observe(page);
setInterval(() => {
  showTimes();
  // A tab in the background keeps the count in its title current.
  if (document.hidden && shown) void refresh();
}, 20_000);
void start();
