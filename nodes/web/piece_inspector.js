// The controls of the selected piece, or of a piece to add.

import { createButton, createElement, createIconButton } from "./dom.js";
import { createImage, selectFile, uploadImage } from "./files.js";
import { showError } from "./graph.js";
import { createReplacement, getTileKey, isGenerated } from "./look_model.js";

/** `selection` is {lookIndex, index}. `select` changes it. */
export function createInspector(model, selection, select) {
  const { looks } = model.getState();
  if (!looks[selection?.lookIndex]) {
    const hint = "Click a piece to change it, or + to add one.";
    return createElement("div", { class: "sf-inspector sf-hint" }, looks.length > 0 && hint);
  }
  const piece = looks[selection.lookIndex][selection.index];
  const tile = piece ? model.getTile(selection.lookIndex, piece) : {};
  const isOwnSeed = selection.index === 0;

  const edit = (event, changes) => model.editPiece(selection, changes, isForAllLooks(event));
  const createUploadButton = (text, toChanges) =>
    createButton(text, (event) => {
      const inAllLooks = isForAllLooks(event);
      selectFile((file) =>
        uploadImage(file)
          .then((path) => model.editPiece(selection, toChanges(path), inAllLooks))
          .catch(showError),
      );
    });

  const createSource = () => [
    createTextForm("Words", piece && isGenerated(piece) ? piece.words : "", "Generate", {
      placeholder: "such as tan ankle boots",
      onSubmit: (event, words) => words && edit(event, createReplacement({ words })),
    }),
    createUploadButton("Upload a photo…", (image) => createReplacement({ image })),
    piece?.words &&
      !isGenerated(piece) &&
      createButton(`Back to ${piece.words}`, (event) => edit(event, createReplacement({}))),
  ];
  const recolour = (event, colour) => edit(event, { colour, fabric: undefined });
  const createColour = () => [
    createTextForm("Colour", piece.colour, "Recolour", {
      placeholder: "navy, #B5651D",
      onSubmit: recolour,
      extra: createElement("input", {
        type: "color",
        title: "Choose a colour",
        value: /^#[0-9a-f]{6}$/i.test(piece.colour) ? piece.colour : "#808080",
        onchange: (event) => recolour(event, event.target.value.toUpperCase()),
      }),
    }),
    createUploadButton("Upload a fabric…", (fabric) => ({ fabric, colour: undefined })),
    (piece.colour || piece.fabric) && createButton("Original colour", recolour),
  ];
  const createProduct = ({ id, label, image }) =>
    createIconButton(
      createImage(image, ""),
      label,
      (event) => edit(event, createReplacement({ product: id })),
      { class: "sf-product", "data-id": id },
    );
  const remove = (event) => {
    edit(event, null);
    select(null);
  };

  const hasCatalog = tile.suggestions && !isOwnSeed && model.getValue("catalog");
  const heading = tile.suggestions?.length ? "From the catalogue" : "The catalogue has none";
  const title = piece ? (tile.label ?? piece.words ?? "Piece") : "Add a piece";
  const key = [selection.index, getTileKey(selection.lookIndex, piece ?? {})].join();
  return createElement(
    "div",
    { class: "sf-inspector", "data-key": key },
    createElement("h3", {}, `Look ${selection.lookIndex + 1}: ${title}`),
    createElement("p", { class: "sf-error" }, tile.error),
    createElement(
      "label",
      { class: "sf-check" },
      createElement("input", { type: "checkbox", name: "all" }),
      "In all looks",
    ),
    !isOwnSeed && createElement("section", {}, createSource()),
    createElement(
      "section",
      { class: "sf-products" },
      hasCatalog && createElement("h4", {}, heading),
      (tile.suggestions ?? []).map(createProduct),
    ),
    piece && createElement("section", {}, createColour()),
    piece &&
      createTextForm("Label", piece.label, "Rename", {
        placeholder: "as printed on the board",
        onSubmit: (event, label) => edit(event, { label }),
      }),
    piece && !isOwnSeed && createButton("Remove", remove),
  );
}

/** Read from the page, since `patchElement` may have kept an earlier checkbox. */
function isForAllLooks(event) {
  return event.target.closest(".sf-inspector").querySelector("[name=all]").checked;
}

function createTextForm(name, value, action, { placeholder, onSubmit, extra }) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit(event, event.target.elements.text.value.trim() || undefined);
  };
  const attributes = { name: "text", value, placeholder, autocomplete: "off", "aria-label": name };
  return createElement(
    "form",
    { onsubmit },
    createElement("h4", {}, name),
    createElement("input", { type: "text", ...attributes }),
    extra,
    createElement("button", {}, action),
  );
}
