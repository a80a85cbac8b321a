import { createClient } from "../client.js";

const banditd = createClient();
const find = (selector) => document.querySelector(selector);

// Both go in one request. If the service is away, they fall back within a moment.
const [headline, button] = await Promise.all([
  banditd.assign("shop-headline", "plain"),
  banditd.assign("shop-button", "control"),
]);

find("h1").textContent = headline.payload ?? "Stoneware mug";
find("button").textContent = button.payload?.text ?? "Buy now";
find("button").style.background = button.payload?.colour ?? "#334155";
find("#arms").textContent = `You see ${headline.arm} (${headline.status}) and ${button.arm} (${button.status}).`;
find(".shop").hidden = false;

find("button").onclick = async () => {
  find("button").textContent = "Thank you!";
  const [purchase] = await Promise.all([banditd.reward("purchase"), banditd.reward("click")]);
  find("#receipt").textContent = `Your purchase is ${purchase.status}.`;
};
find("#again").onclick = () => banditd.logout();
