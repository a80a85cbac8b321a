// Picks the page for the address, and keeps it fresh.
//
// A page is {view, update}. `update` may give a sentence on why what it drew could be old.

import { Refusal, hasToken, setToken } from "./api.js";
import { element, fill, link } from "./dom.js";
import { experimentPage } from "./experiment-page.js";
import { forgetFreshness, showFresh, showStale } from "./freshness.js";
import { impactPage } from "./impact-page.js";
import { listPage } from "./list-page.js";
import { signInForm } from "./sign-in.js";

const [SHORTEST_PAUSE, LONGEST_PAUSE, PATIENCE] = [2000, 30_000, 4000];
const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");
let current = null;

function pageFor(route) {
  if (route.page === "impact") return impactPage(route);
  return route.experiment ? experimentPage(route) : listPage(route);
}

async function navigate() {
  const { token, ...route } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (token) {
    setToken(token);
    history.replaceState(null, "", `#${new URLSearchParams(route)}`);
  }
  const title = `${route.experiment ?? (route.page ? "Impact" : "Experiments")} · banditd`;
  if (title !== document.title) scrollTo(0, 0); // another view of the same page stays in place
  document.title = title;
  document.querySelector("#to-impact").ariaCurrent = route.page ? "page" : null;
  document.querySelector("#to-experiments").ariaCurrent = route.page ? null : "page";
  signOut.hidden = !hasToken();
  if (!hasToken()) return signIn();

  const page = (current = pageFor(route));
  main.ariaBusy = true;
  forgetFreshness();
  while (page === current) {
    const started = performance.now();
    const succeeded = await refresh(page, route);
    // Ask less often for what is slow to compute.
    await pause(succeeded ? 20 * (performance.now() - started) : 0);
  }
}

async function refresh(page, route) {
  const slow = setTimeout(() => page === current && showStale("The service is slow to answer."), PATIENCE);
  try {
    const doubt = await page.update();
    if (page !== current) return false;
    doubt ? showStale(doubt) : showFresh();
    if (!page.view.isConnected) mount(page.view);
    return true;
  } catch (error) {
    if (page === current) showFailure(page, route, error);
    return false;
  } finally {
    clearTimeout(slow);
  }
}

/** A hidden tab asks for nothing, until it is looked at again. */
async function pause(milliseconds) {
  await new Promise((resolve) => setTimeout(resolve, Math.min(Math.max(SHORTEST_PAUSE, milliseconds), LONGEST_PAUSE)));
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

function mount(view) {
  const focused = document.activeElement.id;
  fill(main, view).ariaBusy = false;
  document.getElementById(focused)?.focus({ preventScroll: true });
}

function showFailure(page, route, error) {
  if ([401, 403].includes(error.status)) return signIn(error);
  if (!(error instanceof Refusal)) reportError(error);
  if (page.view.isConnected) return showStale(error.message);
  // A saved link may name a metric, segment or arm that has since gone.
  const wayOut = error.status === 422 && link(route.page ? { page: route.page } : { experiment: route.experiment }, element("u", "Open the default view"));
  forgetFreshness();
  mount(element("p.empty", { role: "alert" }, error.message, " ", wayOut));
}

function signIn(refusal) {
  current = null;
  signOut.hidden = true;
  forgetFreshness();
  mount(signInForm(refusal, navigate));
  main.querySelector("input").focus();
}

signOut.onclick = () => {
  setToken("");
  location.reload(); // which also forgets all that was read
};
addEventListener("hashchange", navigate);
navigate();
