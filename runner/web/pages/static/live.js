// While a page shows a run that is going, fetch it again and swap the parts marked data-live.
// Everything else works without script.
const LEAST_PAUSE = 1500;
const FOCUSABLE = "a, button, summary";

function swap(part, fresh) {
  if (!fresh || fresh.isEqualNode(part)) return;
  const focused = [...part.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  part.replaceWith(fresh);
  fresh.querySelectorAll(FOCUSABLE)[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  const began = performance.now();
  try {
    if (!document.hidden) {
      // Not location.href: fetch refuses a URL that holds a password.
      const reply = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(60000) });
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      for (const part of document.querySelectorAll("[data-live]")) swap(part, page.getElementById(part.id));
    }
  } catch {
    // The server is away for now. What is shown stays.
  }
  // A page that is slow to make is asked for seldom, so that watching a run takes little from it.
  follow(Math.max(LEAST_PAUSE, 20 * (performance.now() - began)));
}

function follow(pause) {
  if (document.querySelector("progress")) setTimeout(refresh, pause);
}

follow(LEAST_PAUSE);
