// How old the figures on the page are, and why they are not being renewed.

import { renew } from "./dom.js";
import { clock, fromNow } from "./format.js";

const [banner, cause, age, updated] = ["#trouble", "#trouble strong", "#trouble span", "#updated"].map((each) => document.querySelector(each));
let freshAt = null;

export function showFresh(time = Date.now()) {
  freshAt = time;
  banner.hidden = true;
  renew(updated, time && `Updated at ${clock(time)}`);
}

export const forgetFreshness = () => showFresh(null);

export function showStale(why) {
  renew(cause, why);
  banner.hidden = false;
  showAge();
}

function showAge() {
  const known = freshAt && `These figures were last confirmed at ${clock(freshAt)}, ${fromNow(freshAt)}.`;
  renew(age, known || "Any figures here are the last known, and may be old.");
}

setInterval(showAge, 1000);
