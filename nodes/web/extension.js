// Registers StyleFlow's panels. The nodes also run without them, from their widgets' values.

import { app } from "../../scripts/app.js";
import { createElement } from "./dom.js";
import { attachGallery } from "./explore_gallery.js";
import { attachLookEditor } from "./look_editor.js";
import { attachNotes } from "./notes.js";
import { copyOutputPicks, trackOriginal } from "./picks.js";
import { listenForViews, renderPanels } from "./views.js";

const PANELS = { StyleFlowOutfit: attachLookEditor, StyleFlowExplore: attachGallery };

app.registerExtension({
  name: "StyleFlow",
  init() {
    const href = new URL("panels.css", import.meta.url);
    document.head.append(createElement("link", { rel: "stylesheet", href }));
    listenForViews();
  },
  nodeCreated(node) {
    if (!node.comfyClass?.startsWith("StyleFlow") || !node.addDOMWidget) return;
    if (node.comfyClass === "StyleFlowLoadGarment") trackOriginal(node);
    (PANELS[node.comfyClass] ?? attachNotes)(node);
    setTimeout(renderPanels); // after the node has its id
  },
  beforeConfigureGraph: copyOutputPicks,
  afterConfigureGraph: renderPanels,
});
