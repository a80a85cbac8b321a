import { createClient } from "../client.js";

const banditd = createClient();
const find = (selector) => document.querySelector(selector);

// Both go in one request. If the service is away, they fall back within a moment.
const [headline, button] = await Promise.all([
  banditd.assign("headline", "plain"),
  banditd.assign("buy-button", "control"),
]);

find("h1").textContent = headline.payload ?? "Stoneware mug";
find("button").textContent = button.payload?.text ?? "Buy now";
find("button").style.background = button.payload?.colour ?? "#334155";
find("#arms").textContent = `You see ${headline.arm} (${headline.status}) and ${button.arm} (${button.status}).`;
find(".shop").hidden = false;

find("button").onclick = () => {
  banditd.reward("click");
  banditd.reward("purchase");
  find("button").textContent = "Thank you!";
};
find("#again").onclick = () => banditd.logout();
