// Building the page. Strings always become text nodes, never markup.

export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  return fill(node, ...children);
}

const nodesOf = (children) =>
  children
    .flat()
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : new Text(child)));

export function fill(node, ...children) {
  node.replaceChildren(...nodesOf(children));
  return node;
}

/**
 * Like `fill`, but it touches only what differs, so that the selection, the focus and an open menu
 * outlast a refresh. A node that stays keeps its old event handlers.
 */
export function renew(node, ...children) {
  const [olds, fresh] = [[...node.childNodes], nodesOf(children)];
  for (const [index, child] of fresh.entries()) {
    const old = olds[index];
    if (!old) node.append(child);
    else if (old instanceof Element && old.nodeName === child.nodeName) renewElement(old, child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  }
  for (const old of olds.slice(fresh.length)) old.remove();
}

function renewElement(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.cloneNode().isEqualNode(fresh.cloneNode())) renew(old, ...fresh.childNodes);
  else old.replaceWith(fresh);
}

export const link = (route, ...children) =>
  element("a", { href: `#${new URLSearchParams(route)}` }, ...children);

export const card = (title, hint, ...children) =>
  element("section.card", element("h2", title), hint && element("p.hint", hint), ...children);

export const stat = (label, value, note) =>
  element("div.stat", element("dt", label), element("dd", value), element("dd.hint", note));

export function picker(label, choices, chosen, onChoice) {
  const options = choices.map(([value, text]) =>
    element("option", { value, selected: value === chosen }, text),
  );
  const onchange = (event) => onChoice(event.target.value);
  const select = element("select", { id: `pick-${label}`, onchange, ariaLabel: label }, options);
  return element("label", { hidden: choices.length < 2 }, element("span.hint", label), select);
}

/** The tones are good, bad, warn, accent and plain. */
export const pill = (text, tone) => element(`span.pill.${tone}`, text);
