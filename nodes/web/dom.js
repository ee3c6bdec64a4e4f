// DOM construction. Strings become text nodes and attribute values, and are never parsed as HTML.

/** Attributes that start with "on" are listeners. Null and false are omitted. */
export function createElement(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child));
  return element;
}

export function createButton(content, onclick, attributes = {}) {
  return createElement("button", { type: "button", onclick, ...attributes }, content);
}

/** A button whose `label` is its tooltip and its accessible name. */
export function createIconButton(content, label, onclick, attributes = {}) {
  return createButton(content, onclick, { title: label, "aria-label": label, ...attributes });
}

export function createNotes(notes = []) {
  const lines = notes.map((note) => createElement("p", {}, note));
  return createElement("div", { class: "sf-notes" }, lines);
}

/**
 * Make `current` equal to `next`, and keep the elements that are unchanged, with their focus and
 * typed text. They also keep their listeners, so the values that a listener captures must be in an
 * attribute of its element or of an ancestor.
 */
export function patchElement(current, next) {
  if (current.isEqualNode(next)) return;
  const isSameNode = current.cloneNode().isEqualNode(next.cloneNode());
  if (!isSameNode || current.childNodes.length !== next.childNodes.length) {
    current.replaceWith(next);
    return;
  }
  const nextChildren = [...next.childNodes];
  [...current.childNodes].forEach((child, index) => patchElement(child, nextChildren[index]));
}
