// Building the page. Strings always become text nodes, never markup.

export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const link = (route, ...children) =>
  element("a", { href: `#${new URLSearchParams(route)}` }, ...children);

export const card = (title, hint, ...children) =>
  element("section.card", element("h2", title), hint && element("p.hint", hint), ...children);

export const stat = (label, value, note) =>
  element("div.stat", element("dt", label), element("dd", value), element("dd.hint", note));

/** `columns` are [heading, cell(row), explanation]. The first is text, and the rest are figures. */
export function table(columns, rows) {
  const heading = ([text, , title = ""]) => element("th", { scope: "col", title }, text);
  const row = (data) => element("tr", columns.map(([, cell]) => element("td", cell(data))));
  return element(
    "table",
    element("thead", element("tr", columns.map(heading))),
    element("tbody", rows.map(row)),
  );
}

export function picker(label, choices, chosen, onChoice) {
  const options = choices.map(([value, text]) =>
    element("option", { value, selected: value === chosen }, text),
  );
  const onchange = (event) => onChoice(event.target.value);
  const select = element("select", { onchange, disabled: choices.length < 2, ariaLabel: label }, options);
  return element("label", element("span.hint", label), select);
}

const VERDICTS = { collecting: "Collecting", good_enough: "Good enough", winner: "Winner" };

export const verdictPill = ({ state }) => element(`span.pill.${state}`, VERDICTS[state]);

export const statusPill = ({ status, winner }) =>
  winner && status === "running"
    ? element("span.pill.winner", `shipped ${winner}`)
    : element(`span.pill.${status}`, status);
