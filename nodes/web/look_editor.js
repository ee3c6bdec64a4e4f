// The look editor on the Outfit node: one row of tiles for each look.

import { api } from "../../scripts/api.js";
import { createButton, createElement, createIconButton, createNotes } from "./dom.js";
import { createFileLink, createImage } from "./files.js";
import {
  addPanel,
  appendCallback,
  collapseAdvancedWidgets,
  findWidget,
  hideWidget,
  queueNode,
  widenNode,
} from "./graph.js";
import { LookModel, MAX_PIECES, getTileKey, isGenerated } from "./look_model.js";
import { createInspector } from "./piece_inspector.js";
import { getRecord, isRunning, registerPanel } from "./views.js";

const MIN_SIZE = [760, 660];
const INITIAL_LOOK_WIDGETS = ["pieces", "complete", "labels", "redo"]; // the state replaces these

export function attachLookEditor(node) {
  hideWidget(findWidget(node, "state"));
  const createSettingsButton = collapseAdvancedWidgets(node);
  const { setContent } = addPanel(node, "editor", 440);
  const model = new LookModel(node, render);

  function select(selection) {
    getRecord(node).selection = selection;
    render();
  }

  function createAttemptButtons(position, piece) {
    const attempt = piece.attempt ?? 0;
    const last = Math.max(attempt, piece.last_attempt ?? 0);
    const createStep = (icon, label, next, disabled) => {
      const changes = { attempt: next, last_attempt: Math.max(last, next) };
      return createIconButton(icon, label, () => model.editPiece(position, changes), { disabled });
    };
    return createElement(
      "div",
      { class: "sf-attempts", "data-attempts": `${attempt}/${last}` },
      last > 0 && [
        createStep("‹", "Previous attempt", attempt - 1, attempt === 0),
        createElement("span", {}, `${attempt + 1}/${last + 1}`),
        createStep("›", "Next attempt", attempt + 1, attempt === last),
      ],
      createStep(last > 0 ? "↻" : "↻ Again", "Generate again", last + 1, false),
    );
  }

  function createTile(position, piece) {
    const { image, label, error } = model.getTile(position.lookIndex, piece);
    const caption = label ?? piece.image ?? piece.product ?? piece.words ?? "Your garment";
    const preview = image ? createImage(image, "") : createPlaceholder(piece, error);
    const origin = piece.image ? "Your photo" : piece.product ? "Catalogue" : "Your garment";
    return createElement(
      "div",
      { class: "sf-tile", "data-key": getTileKey(position.lookIndex, piece) },
      createSelectButton(position, error ?? caption, [
        createElement("span", { class: "sf-image" }, preview),
        createElement("span", { class: "sf-label" }, caption),
      ]),
      isGenerated(piece)
        ? createAttemptButtons(position, piece)
        : createElement("div", { class: "sf-attempts sf-hint" }, origin),
    );
  }

  function createSelectButton(position, title, content) {
    const { selection } = getRecord(node);
    const isSelected = ["lookIndex", "index"].every((key) => selection?.[key] === position[key]);
    const attributes = { class: "sf-select", title, "aria-pressed": String(isSelected) };
    return createButton(content, () => select(position), attributes);
  }

  function createLook(look, lookIndex) {
    const [number, exported] = [lookIndex + 1, model.listExportedLooks()];
    const onchange = () => {
      const others = model.listExportedLooks().filter((other) => other !== number);
      model.setExportedLooks(exported.includes(number) ? others : [...others, number]);
      queueNode(node);
    };
    const checkbox = createElement("input", {
      type: "checkbox",
      checked: exported.includes(number),
      disabled: String(exported) === String(number), // a PDF has at least one look
      "aria-label": `Export look ${number}`,
      onchange,
    });
    const board = model.isViewCurrent() && getRecord(node).view.boards?.[lookIndex];
    const addButton = createSelectButton({ lookIndex, index: look.length }, "Add a piece", "+");
    return createElement(
      "div",
      { class: "sf-look", role: "group", "aria-label": `Look ${number}` },
      createElement(
        "div",
        { class: "sf-heading" },
        createElement("h3", {}, `Look ${number}`),
        createElement("label", { class: "sf-check" }, checkbox, "In PDF"),
        createElement("span", {}, board && createFileLink("Board", board)),
      ),
      look.map((piece, index) => createTile({ lookIndex, index }, piece)),
      look.length < MAX_PIECES && createElement("div", { class: "sf-add" }, addButton),
    );
  }

  function createBar(hasLooks) {
    const { view = {}, failure } = getRecord(node);
    const [completed, total] = view.progress ?? [];
    let status = failure ?? "";
    let action = createButton(hasLooks ? "Update PDF" : "Create looks", () => queueNode(node), {
      class: "sf-primary",
    });
    if (view.progress) {
      status = completed < total ? `Piece ${completed + 1} of ${total}…` : "Saving the PDF…";
      action = createButton("Cancel", () => api.interrupt(null));
    } else if (view.pdf && model.isViewCurrent()) {
      status = `Saved in output/${view.pdf.subfolder}`;
      action = createFileLink("Open PDF", view.pdf, "sf-primary");
    }
    const reset = () => {
      model.setValues({ state: "" });
      select(null);
      queueNode(node);
    };
    return createElement(
      "div",
      { class: "sf-bar" },
      createElement("span", { class: failure ? "sf-status sf-error" : "sf-status" }, status),
      createElement("progress", { value: completed, max: total, hidden: !view.progress }),
      createButton("Start again", reset, {
        title: "Discard the edits. Undo restores them.",
        disabled: !model.getValue("state"),
      }),
      createSettingsButton(),
      action,
    );
  }

  function render() {
    const { looks } = model.getState();
    const { view, selection } = getRecord(node);
    for (const name of INITIAL_LOOK_WIDGETS) {
      findWidget(node, name).disabled = Boolean(model.getValue("state"));
    }
    const hint = isRunning()
      ? "Loading the models and your garment…"
      : "Load a photo of a garment, and press Run.";
    const rows = looks.length ? looks.map(createLook) : createElement("p", {}, hint);
    const body = createElement(
      "div",
      { class: "sf-body" },
      createElement("div", { class: "sf-looks" }, rows),
      createInspector(model, selection, select),
    );
    const bar = createBar(looks.length > 0);
    const notes = createNotes(model.isViewCurrent() ? view.notes : []);
    setContent(createElement("div", { class: "sf-column" }, bar, body, notes));
  }

  // An attempt that `redo` produced is only in the output directory until the graph stores it.
  function storeRedoneState({ view }) {
    if (view.inputs.redo && view.inputs.redo === model.getValue("redo")) {
      model.setValues({ state: view.state, redo: "" });
    }
  }

  node.setSize(MIN_SIZE);
  appendCallback(node, "onAfterGraphConfigured", () => widenNode(node, MIN_SIZE[0]));
  appendCallback(findWidget(node, "export"), "callback", render);
  appendCallback(findWidget(node, "looks"), "callback", () => {
    if (model.getValue("export")) model.setExportedLooks(model.listExportedLooks());
    render();
  });
  registerPanel(node, render, storeRedoneState);
}

function createPlaceholder(piece, error) {
  if (!error) return createElement("span", { class: "sf-hint" }, "…");
  const text = piece.image && error.includes(piece.image) ? "Missing or unusable image" : "Error";
  return createElement("span", { class: "sf-error" }, text);
}
