// The latest view that the server sent for each node. Views are held outside the nodes, because
// undo and switching tabs create the nodes again.

import { api } from "../../scripts/api.js";
import { getRootGraph } from "./graph.js";

const MAX_CACHED_VIEWS = 32;
const records = new Map();
const renderers = new WeakMap();
let run = { keys: new Set() }; // its workflow, and the nodes whose view describes it

/** Return the node's mutable record: its `view`, and whatever else its panel keeps. */
export function getRecord(node) {
  return getRecordByKey(getKey(getRootGraph().id, node.id));
}

/** `onView(record)` is called for each new view, and `render()` whenever the record changes. */
export function registerPanel(node, render, onView) {
  renderers.set(node, { render, onView });
}

export function renderPanels() {
  for (const node of listNodes()) renderers.get(node)?.render();
}

/** Whether this workflow is running, although a node may have sent no view yet. */
export function isRunning() {
  return Boolean(run.isActive) && run.workflowId === getRootGraph().id;
}

export function listenForViews() {
  api.addEventListener("execution_start", () => {
    // These events do not name their workflow. If another tab queued it, a view corrects this.
    run = { workflowId: getRootGraph().id, keys: new Set(), isActive: true };
    renderPanels();
  });
  api.addEventListener("execution_success", () => {
    run.isActive = false;
    renderPanels();
  });
  api.addEventListener("styleflow.view", ({ detail }) => receiveView(detail));
  api.addEventListener("execution_cached", ({ detail }) => restoreCachedViews(detail.nodes));
  api.addEventListener("execution_error", ({ detail }) => failRun(detail.exception_message));
  api.addEventListener("execution_interrupted", () => failRun("Cancelled."));
}

function receiveView({ workflow_id: workflowId, node_id: nodeId, view }) {
  run.workflowId = workflowId ?? getRootGraph().id;
  const key = getKey(run.workflowId, nodeId);
  const record = Object.assign(getRecordByKey(key), { view, failure: null });
  run.keys.add(key);
  const node = findNode(key);
  if (!node) return; // it is in another tab
  record.cachedViews.set(getSignature(node), view);
  if (record.cachedViews.size > MAX_CACHED_VIEWS) {
    record.cachedViews.delete(record.cachedViews.keys().next().value);
  }
  renderers.get(node).onView?.(record);
  renderers.get(node).render();
}

/** A cached node sends no view, although its latest one may be for other inputs. */
function restoreCachedViews(nodeIds) {
  for (const key of nodeIds.map((id) => getKey(run.workflowId, id))) {
    run.keys.add(key);
    const node = findNode(key);
    if (node) getRecord(node).view = getRecord(node).cachedViews.get(getSignature(node));
  }
  renderPanels();
}

/** Remove the notes and links of earlier runs from the nodes that did not finish. */
function failRun(failure) {
  run.isActive = false;
  for (const [key, record] of records) {
    const isFinished = run.keys.has(key) && !record.view?.progress;
    if (isFinished || !key.startsWith(getKey(run.workflowId, ""))) continue;
    const { inputs, state, directory, tiles } = record.view ?? {};
    Object.assign(record, { view: { inputs, state, directory, tiles }, failure });
  }
  renderPanels();
}

function findNode(key) {
  return listNodes().find((node) => getKey(getRootGraph().id, node.id) === key);
}

function getKey(workflowId, nodeId) {
  return `${workflowId}/${String(nodeId).split(":").at(-1)}`; // "5:3" is node 3 in a subgraph
}

function getRecordByKey(key) {
  if (!records.has(key)) records.set(key, { cachedViews: new Map() });
  return records.get(key);
}

function listNodes() {
  const root = getRootGraph();
  const nodes = [root, ...(root.subgraphs?.values() ?? [])].flatMap((graph) => graph.nodes);
  return nodes.filter((node) => renderers.has(node));
}

/** The values of the node's widgets, and of the nodes that are linked to its widgets. */
function getSignature(node) {
  const sources = node.inputs.map((input, index) => input.widget && node.getInputNode(index));
  const widgets = [node, ...sources].flatMap((item) => item?.widgets ?? []);
  return JSON.stringify(widgets.filter((w) => w.serialize !== false).map((w) => w.value));
}
