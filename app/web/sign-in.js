// Asking for a token.

import { setToken } from "./api.js";
import { element } from "./dom.js";

/** `refusal` is what the service said to the last token, if there was one. */
export function signInForm(refusal, onToken) {
  const input = element("input", { type: "password", autocomplete: "current-password", required: true, ariaLabel: "Token", placeholder: "Token" });
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(input.value);
    onToken();
  };
  return element(
    "form.card.sign-in",
    { onsubmit },
    element("h1", "Sign in"),
    element("p.hint", "Use the analyst or admin token. After make run, it is in .banditd/admin-token."),
    input,
    element("button.primary", "Open the dashboard"),
    refusal && element("p.error", { role: "alert" }, refusal.status === 401 && "That token is wrong. ", refusal.message),
  );
}
