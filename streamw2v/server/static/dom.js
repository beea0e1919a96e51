// Strings become text nodes, so a token is never read as markup.

export const $ = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) node.style.setProperty(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A click on it searches for the token. */
export const tokenButton = (token, attributes = {}) =>
  html("button", { class: "token", "data-token": token, title: token, ...attributes }, token);

/** Replace a node's children, and keep the keyboard's focus on the token that had it. */
export function show(node, children) {
  const focused = node.contains(document.activeElement) && document.activeElement.dataset.token;
  node.replaceChildren(...children);
  const buttons = [...node.querySelectorAll("[data-token]")];
  buttons.find((button) => button.dataset.token === focused)?.focus({ preventScroll: true });
}

export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
