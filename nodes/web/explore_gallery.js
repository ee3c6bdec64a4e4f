// Explore's results, best first. A click on one makes it the pick.

import { createButton, createElement, createNotes } from "./dom.js";
import { createFileLink, createImage } from "./files.js";
import { addPanel, collapseAdvancedWidgets, showError } from "./graph.js";
import { setPick } from "./picks.js";
import { getRecord, registerPanel } from "./views.js";

export function attachGallery(node) {
  const createSettingsButton = collapseAdvancedWidgets(node);
  const { setContent } = addPanel(node, "results", 440);

  function createResult({ image, label, score }, index) {
    const record = getRecord(node);
    const pick = async () => {
      await setPick(node, image, label);
      record.pickedName = image.filename;
      render();
    };
    const attributes = {
      class: "sf-tile sf-result",
      title: score === undefined ? label : `${label} (score ${score.toFixed(2)})`,
      "data-name": image.filename,
      "aria-pressed": String(record.pickedName === image.filename),
    };
    const caption = score === undefined ? label : `${index + 1}. ${label}`;
    const content = [
      createElement("span", { class: "sf-image" }, createImage(image, "")),
      createElement("span", { class: "sf-label" }, caption),
    ];
    return createButton(content, () => pick().catch(showError), attributes);
  }

  function render() {
    const { results = [], sheets = [], notes } = getRecord(node).view ?? {};
    const order = results[0]?.score === undefined ? "" : "Best first. ";
    const status = results.length ? `${order}Click one to pick it.` : "Press Run to see results.";
    const bar = createElement(
      "div",
      { class: "sf-bar" },
      createElement("span", { class: "sf-status" }, status),
      sheets[0] && createFileLink("Sheet", sheets[0], "sf-button"),
      createSettingsButton(),
    );
    const gallery = createElement("div", { class: "sf-gallery" }, results.map(createResult));
    setContent(createElement("div", { class: "sf-column" }, bar, gallery, createNotes(notes)));
  }

  registerPanel(node, render);
}
