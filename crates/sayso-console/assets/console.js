// Signs in, shows the pages that the server renders, and keeps them current. It builds no markup from data.

const BASE = location.pathname.slice(0, location.pathname.lastIndexOf("/") + 1);
const ARM_AFTER_MS = 700;

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} selector @param {ParentNode} within */
const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

const page = element("page");
/** @type {{ createHTML(html: string): string }} */
const markup = Reflect.get(window, "trustedTypes")?.createPolicy("pages", { createHTML: String }) ?? {
  createHTML: String,
};

let shown = "";
let latestRequest = 0;
let posting = false;
/** The server is a door's own, which ends when the door does. */
let temporary = false;
/** When an answer was last given here, unless a question has come since. */
let answeredAt = 0;
let offers = "";
let armTimer = 0;
let toastTimer = 0;
let listening = new AbortController();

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
  element("navigation").replaceChildren();
  document.title = "sayso";
}

/** @param {string} text */
function toast(text) {
  element("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element("toast").replaceChildren(), 6000);
}

function lostContact() {
  if (!temporary) {
    element("offline").hidden = false;
    return;
  }
  const answered = answeredAt > 0 && (offers === "" || Date.now() - answeredAt < 5000);
  showNotice(answered ? "answered" : "closed");
}

/** A click that was meant for something else must not approve what has just moved under the pointer. */
function disarm() {
  page.classList.add("disarmed");
  clearTimeout(armTimer);
  armTimer = setTimeout(() => page.classList.remove("disarmed"), ARM_AFTER_MS);
}

/** @param {string} html */
function show(html) {
  const focused = document.activeElement?.id;
  const opened = all("details[open]").map((details) => details.id);
  const scrolled = all(".value[id]").map((value) => /** @type {const} */ ([value.id, value.scrollTop]));
  const template = document.createElement("template");
  template.innerHTML = markup.createHTML(html);
  const [navigation, content] = /** @type {HTMLElement[]} */ ([...template.content.children]);
  // Replacing it for nothing would close an open list of tenants.
  if (!navigation.isEqualNode(element("navigation").firstChild)) element("navigation").replaceChildren(navigation);
  page.replaceChildren(content);
  document.title = content.dataset.title ?? "sayso";
  temporary = "temporary" in content.dataset;
  showNotice("");

  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  for (const [id, top] of scrolled) if (top) document.getElementById(id)?.scrollTo(0, top);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  const offered = all("[data-grants]").map((button) => button.dataset.body);
  if (offered.join() !== offers) disarm();
  if (offered.some((offer) => !offers.includes(offer ?? ""))) answeredAt = 0;
  offers = offered.join();
  showTimes();
  drawFlows();
}

async function refresh() {
  if (posting) return;
  const number = ++latestRequest;
  try {
    const response = await request(`pages/${location.pathname.slice(BASE.length) || "questions"}${location.search}`);
    const html = await response.text();
    if (number !== latestRequest) return;
    element("offline").hidden = true;
    if (response.status === 401) showNotice("signed-out");
    else if (!response.ok) toast(html);
    else if (html !== shown) show((shown = html));
  } catch {
    if (!posting) lostContact();
  }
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
  const position = all("[data-stop]").findIndex((stop) => stop.contains(button));
  try {
    const response = await request(button.dataset.post ?? "", { method: "POST", body: button.dataset.body ?? "{}" });
    const outcome = await response.text();
    if (response.status !== 401) toast(outcome);
    if (button.dataset.post === "answer") {
      answeredAt = response.ok ? Date.now() : 0;
      await request("received", { method: "POST" });
    }
  } catch {
    // The refresh below finds out why.
  }
  posting = false;
  await refresh();
  page.removeAttribute("aria-busy");
  // Focus goes to the next item and not to its button, so that a repeated key answers nothing.
  const stops = all("[data-stop]");
  if (position >= 0 && !button.isConnected) (stops[position] ?? stops.at(-1))?.focus({ preventScroll: true });
}

/** @param {string} url */
async function go(url) {
  history.pushState(null, "", url);
  await refresh();
  scrollTo(0, 0);
  all("h1", page)[0]?.focus({ preventScroll: true });
  revealTarget();
}

function revealTarget() {
  const target = document.getElementById(location.hash.slice(1));
  target?.scrollIntoView({ block: "center" });
  target?.focus({ preventScroll: true });
}

function showTimes() {
  const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
  for (const time of all("time")) {
    const date = new Date(time.getAttribute("datetime") ?? "");
    const minutes = Math.round((date.getTime() - Date.now()) / 60_000);
    time.title = date.toLocaleString();
    if ("clock" in time.dataset) time.textContent = date.toLocaleTimeString([], { timeStyle: "medium" });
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
  const tenant = new URLSearchParams(location.search).get("tenant");
  if (tenant !== null && /^[\w-]*$/.test(tenant)) sessionStorage.setItem("tenant", tenant);
  const code = /^#([0-9a-f]{40})$/.exec(location.hash)?.[1];
  if (code) {
    history.replaceState(null, "", location.pathname);
    const response = await request("sign-in", { method: "POST", body: JSON.stringify({ code }) });
    const reply = await response.text();
    if (!response.ok) return showNotice(reply === "stolen" ? reply : "stale");
    localStorage.setItem("token", reply);
  }
  await refresh();
  revealTarget();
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

document.getElementById("sign-in")?.addEventListener("click", () => void beginSignIn());
document.addEventListener("change", (event) => {
  sessionStorage.setItem("tenant", /** @type {HTMLSelectElement} */ (event.target).value);
  void go(location.pathname).then(listen);
});

// No key answers: a page that opens by itself gets the keys that were meant for another window.
document.addEventListener("keydown", (event) => {
  if (event.metaKey || event.ctrlKey || event.altKey) return;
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
addEventListener("popstate", () => void start());
new ResizeObserver(drawFlows).observe(page);
setInterval(() => {
  showTimes();
  // A tab in the background keeps the count in its title current.
  if (document.hidden && shown) void refresh();
}, 20_000);
void start();
