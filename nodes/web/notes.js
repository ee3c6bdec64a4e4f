// The notes of a node's latest run, and a link to the PDF that it saved.

import { createElement, createNotes } from "./dom.js";
import { createFileLink } from "./files.js";
import { addPanel, growToFit } from "./graph.js";
import { getRecord, registerPanel } from "./views.js";

const HEIGHT = 62;

export function attachNotes(node) {
  let panel = null;
  registerPanel(node, () => {
    const { notes = [], pdf } = getRecord(node).view ?? {};
    if (notes.length || pdf) {
      panel ??= addPanel(node, "notes", HEIGHT, HEIGHT);
      const link = pdf && createFileLink("Open PDF", pdf, "sf-primary");
      panel.setContent(createElement("div", { class: "sf-bar" }, createNotes(notes), link));
      growToFit(node);
    } else if (panel) {
      panel.widget.onRemove?.();
      node.widgets.splice(node.widgets.indexOf(panel.widget), 1);
      panel = null;
    }
    node.setDirtyCanvas(true, true);
  });
}
