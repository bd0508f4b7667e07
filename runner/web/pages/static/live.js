// While a page shows a run that is going, fetch it again and swap the parts marked data-live.
// A form is marked while it is being sent. Everything else works without script.
const LEAST_PAUSE = 1500;
const MOST_PAUSE = 15000;
const SETTLING = 700; // how long a button that has just come under the pointer ignores a click
const FOCUSABLE = "a, button, summary";

// It names the run and the filters that the page opened with, which "latest" and a default would not keep.
let source = document.querySelector("link[rel=canonical]")?.getAttribute("href") ?? location.pathname + location.search;
let lastTook = 0;
let lastHeard = new Date();
let timer;

const buttons = (part) => [...part.querySelectorAll("[data-in-place] button")];
const setBusy = (button, busy) => (button.ariaDisabled = busy ? "true" : null);

function swap(part, fresh) {
  if (!fresh || fresh.isEqualNode(part)) return;
  const focused = [...part.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  const before = buttons(part).map((button) => button.ariaLabel);
  part.replaceWith(fresh);
  fresh.querySelectorAll(FOCUSABLE)[focused]?.focus({ preventScroll: true });
  for (const button of buttons(fresh).filter((button, at) => button.ariaLabel !== before[at])) {
    setBusy(button, true);
    setTimeout(setBusy, SETTLING, button, false);
  }
}

async function read(address, options) {
  // Not location.href: fetch refuses a URL that holds a password.
  const reply = await fetch(location.origin + address, { signal: AbortSignal.timeout(30000), ...options });
  if (!reply.ok) throw new Error(`status ${reply.status}`);
  return [new DOMParser().parseFromString(await reply.text(), "text/html"), new URL(reply.url)];
}

function show(page) {
  lastHeard = new Date();
  document.getElementById("offline").hidden = true;
  for (const part of document.querySelectorAll("[data-live]")) swap(part, page.getElementById(part.id));
}

function showOffline() {
  const notice = document.getElementById("offline");
  if (!notice.hidden) return;
  const time = lastHeard.toLocaleTimeString([], { timeZoneName: "short" });
  notice.textContent = `The server is not answering. This page is as of ${time}, and will catch up when it is back.`;
  notice.hidden = false;
  for (const badge of document.querySelectorAll("[data-live] .badge.info")) badge.textContent = "? UNKNOWN";
}

async function refresh() {
  const began = performance.now();
  const asked = source;
  let took = 0;
  try {
    if (!document.hidden) {
      const [page] = await read(asked);
      took = performance.now() - began;
      if (asked === source) show(page); // otherwise a form has brought a newer page meanwhile
    }
  } catch {
    showOffline();
  }
  // A page that is slow twice running is asked for less often, so that watching a run takes little from it.
  follow(Math.min(MOST_PAUSE, Math.max(LEAST_PAUSE, 20 * Math.min(took, lastTook))));
  lastTook = took;
}

function follow(pause) {
  clearTimeout(timer);
  if (document.querySelector("progress")) timer = setTimeout(refresh, pause);
}

async function sendInPlace(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  try {
    const [page, address] = await read(form.getAttribute("action"), { method: "POST", body });
    source = address.pathname + address.search;
    history.replaceState(null, "", source + location.hash);
    show(page);
    follow(LEAST_PAUSE);
  } catch {
    // Sent the plain way, it gets a page that says what went wrong.
    delete form.dataset.inPlace;
    setBusy(button, false);
    form.requestSubmit(button);
  }
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  if (form.method !== "post" || !button) return;
  if (button.ariaDisabled) return event.preventDefault();
  setBusy(button, true);
  if (button.dataset.pending) button.textContent = button.dataset.pending;
  if ("inPlace" in form.dataset) {
    event.preventDefault();
    sendInPlace(form, button);
  }
});

// After Back, a browser may restore a page with its form as it was left, and its rows as they were before that.
addEventListener("pageshow", (event) => event.persisted && location.reload());

follow(LEAST_PAUSE);
