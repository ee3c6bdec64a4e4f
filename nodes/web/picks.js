// Load Garment as the pick: setting it, and keeping its instruction when it is painted.

import { copyToInput } from "./files.js";
import { appendCallback, findWidget, hideWidget, recordChange } from "./graph.js";
import { getRecord, renderPanels } from "./views.js";

const NODE_TYPE = "StyleFlowLoadGarment";
const PICK_TITLE = "Pick";
const OUTPUT_PATH = /^(?:(.*)\/)?([^/]+) \[output\]$/;
const selectedValues = new Set(); // undo must restore these unchanged
const copiedPaths = new Set(); // the node's options were listed before these existed

/** Mask Editor replaces the widget's value without its callback, so `original` stays. */
export function trackOriginal(node) {
  const [image, original] = ["image", "original"].map((name) => findWidget(node, name));
  hideWidget(original);
  const update = () => {
    selectedValues.add(image.value);
    const { values } = image.options;
    if (copiedPaths.has(image.value) && !values.includes(image.value)) values.push(image.value);
    if (!String(image.value).includes("clipspace-")) original.value = image.value;
  };
  update();
  appendCallback(image, "callback", () => {
    update();
    setNotes(node, []); // they describe the previous image
  });
  appendCallback(node, "onConfigure", update);
}

/** Load `file` in the Load Garment that is titled Pick, which is added if there is none. */
export async function setPick(sourceNode, file, instruction) {
  const path = await copyToInput(file);
  copiedPaths.add(path);
  const { graph, pos, size } = sourceNode;
  recordChange(() => {
    let node = graph.nodes.find((item) => item.type === NODE_TYPE && item.title === PICK_TITLE);
    if (!node) {
      node = window.LiteGraph.createNode(NODE_TYPE, PICK_TITLE);
      node.pos = [pos[0] + size[0] + 30, pos[1]];
      graph.add(node);
    }
    const widget = findWidget(node, "image");
    findWidget(node, "description").value = "";
    widget.value = path;
    widget.callback?.(path);
    setNotes(node, [`Instruction: ${instruction}`]);
  });
}

function setNotes(node, notes) {
  getRecord(node).view = { notes };
  // Once for successive calls: the Vue renderer keeps a panel that is removed and added at once.
  queueMicrotask(renderPanels);
}

/**
 * The frontend reports an `[output]` file as missing unless this session generated it, so a
 * workflow that is opened gets a copy in the input directory.
 */
export async function copyOutputPicks(workflow) {
  for (const node of workflow.nodes?.filter(({ type }) => type === NODE_TYPE) ?? []) {
    const value = node.widgets_values?.[0];
    const [, subfolder = "", filename] = OUTPUT_PATH.exec(value) ?? [];
    if (!filename || selectedValues.has(value)) continue;
    // A file that cannot be copied is missing, which the frontend then reports.
    const path = await copyToInput({ filename, subfolder, type: "output" }).catch(() => value);
    if (path !== value) copiedPaths.add(path);
    node.widgets_values[0] = path;
    if (node.widgets_values_named) node.widgets_values_named.image = path;
  }
}
