// Picks the page for the address, and keeps it fresh. A page is {view, update}.

import { Refusal, hasToken, setToken } from "./api.js";
import { element, fill, link } from "./dom.js";
import { experimentPage } from "./experiment-page.js";
import { impactPage } from "./impact-page.js";
import { listPage } from "./list-page.js";

const SHORTEST_PAUSE = 2000;
const main = document.querySelector("main");
const trouble = document.querySelector("#trouble");
let visit = 0;

function showTrouble(text) {
  fill(trouble, text).hidden = !text;
}

function signIn(cause) {
  const input = element("input", { type: "password", autocomplete: "current-password", required: true, ariaLabel: "Token", placeholder: "Token" });
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(input.value);
    navigate();
  };
  fill(
    main,
    element(
      "form.card.sign-in",
      { onsubmit },
      element("h1", "Sign in"),
      element("p.hint", "Use the analyst or admin token. After make run, it is in .banditd/admin-token."),
      input,
      element("button.primary", "Open the dashboard"),
      cause && element("p.error", { role: "alert" }, cause),
    ),
  );
  input.focus();
}

/** A saved link may name a metric, segment or arm that has since gone. */
const wayOut = ({ experiment, page }, { status }) =>
  status === 422 && link(page ? { page } : { experiment }, element("u", "Open the default view"));

function pageFor(route) {
  if (route.page === "impact") return impactPage(route);
  return route.experiment ? experimentPage(route, showTrouble) : listPage();
}

async function navigate() {
  const { token, ...route } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (token) {
    setToken(token);
    history.replaceState(null, "", `#${new URLSearchParams(route)}`);
  }
  const thisVisit = ++visit;
  document.title = `${route.experiment ?? (route.page ? "Impact" : "Experiments")} · banditd`;
  document.querySelector("#to-impact").ariaCurrent = route.page ? "page" : null;
  document.querySelector("#to-experiments").ariaCurrent = route.page ? null : "page";
  showTrouble("");
  if (!hasToken()) return signIn();

  const page = pageFor(route);
  main.ariaBusy = true;
  while (thisVisit === visit) {
    const started = performance.now();
    const error = document.hidden && page.view.isConnected ? null : await page.update().catch((e) => e);
    if (thisVisit !== visit) return;
    main.ariaBusy = false;
    if ([401, 403].includes(error?.status)) return signIn(error.message);
    if (error) {
      const cause = error instanceof Refusal ? error.message : "The service is not answering.";
      if (page.view.isConnected) showTrouble(`${cause} These figures may be out of date.`);
      else fill(main, element("p.empty", { role: "alert" }, cause, " ", wayOut(route, error)));
    } else {
      showTrouble("");
      if (!page.view.isConnected) fill(main, page.view);
    }
    // Ask less often for what is slow to compute.
    const pause = Math.min(Math.max(SHORTEST_PAUSE, 20 * (performance.now() - started)), 30_000);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

addEventListener("hashchange", navigate);
navigate();
