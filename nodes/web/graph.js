// Operations on ComfyUI's graph and widgets.

import { app } from "../../scripts/app.js";
import { createButton, createElement, patchElement } from "./dom.js";

export function getRootGraph() {
  return app.rootGraph ?? app.graph;
}

export function findWidget(node, name) {
  return node.widgets?.find((widget) => widget.name === name);
}

/** Record everything that `change` does as one undo step. */
export function recordChange(change) {
  app.canvas.emitBeforeChange?.();
  try {
    change();
  } finally {
    app.canvas.emitAfterChange?.();
    app.canvas.setDirty(true, true);
  }
}

/** Call `listener` after the function `owner[name]`, which other extensions may have set. */
export function appendCallback(owner, name, listener) {
  const previous = owner[name];
  owner[name] = function (...values) {
    const result = previous?.apply(this, values);
    listener(...values);
    return result;
  };
}

/** Run the node and its inputs. */
export function queueNode(node) {
  return app.queuePrompt(0, 1, node.graph === getRootGraph() ? [String(node.id)] : undefined);
}

/** The canvas renderer reads `hidden`, and the Vue renderer reads `options.hidden`. */
export function hideWidget(widget) {
  widget.hidden = widget.options.hidden = true;
}

export function growToFit(node) {
  node.setSize([node.size[0], Math.max(node.size[1], node.computeSize()[1])]);
}

/** Widen a node that was saved without its panel, and move aside what is to its right. */
export function widenNode(node, minWidth) {
  const [right, increase] = [node.pos[0] + node.size[0], minWidth - node.size[0]];
  if (increase <= 0) return;
  for (const item of [...node.graph.nodes, ...node.graph.groups]) {
    if (item.pos[0] >= right) item.pos = [item.pos[0] + increase, item.pos[1]];
  }
  node.setSize([minWidth, node.size[1]]);
}

export function showError(error) {
  app.extensionManager.toast.add({ severity: "error", summary: error.message, life: 8000 });
}

/** Add a DOM widget that is not saved. Return it, and a function that sets its content. */
export function addPanel(node, name, minHeight, maxHeight) {
  // The Vue renderer zooms on the wheel, except over a focused element with this attribute.
  const attributes = { class: "sf-panel", tabindex: "-1", "data-capture-wheel": "true" };
  const element = createElement("div", attributes, createElement("div"));
  element.style.setProperty("--sf-min-height", `${minHeight - 20}px`);
  const widget = node.addDOMWidget(name, "styleflow", element, {
    serialize: false,
    hideInPanel: true,
    selectOn: [], // the Delete key would then delete the node
    getMinHeight: () => minHeight,
    getMaxHeight: () => maxHeight,
  });
  widget.serialize = false;
  const setContent = (content) => {
    patchElement(element.firstChild, content);
    // After undo, the Vue renderer still displays the panel of the node that had this id.
    const displayed = document.querySelector(`[data-node-id="${CSS.escape(node.id)}"] .sf-panel`);
    if (displayed !== element && node.graph === app.canvas.graph) displayed?.replaceWith(element);
  };
  return { widget, setContent };
}

/** Hide the advanced widgets, which only the Vue renderer does itself. Return a toggle's factory. */
export function collapseAdvancedWidgets(node) {
  const widgets = node.widgets.filter(({ options }) => options?.advanced && !options.hidden);
  let isExpanded = false;
  const update = () => widgets.forEach((widget) => (widget.hidden = !isExpanded));
  update();
  let collapsedSize;
  const toggle = () => {
    isExpanded = !isExpanded;
    if (isExpanded) collapsedSize = [...node.size];
    node.showAdvanced = isExpanded;
    update();
    if (isExpanded) growToFit(node);
    else node.setSize(collapsedSize);
    app.canvas.setDirty(true, true);
  };
  return () => createButton("Settings", toggle, { title: "Show or hide the advanced widgets" });
}
