// The look state in an Outfit node's widgets, and the edits to it. Its schema is `LookState` in
// styleflow/tasks/look_state.py.

import { findWidget, queueNode, recordChange } from "./graph.js";
import { getRecord } from "./views.js";

export const MAX_PIECES = 8;

export class LookModel {
  constructor(node, onChange) {
    this.node = node;
    this.onChange = onChange;
  }

  getValue(name) {
    return findWidget(this.node, name).value;
  }

  /** The server adds the looks that the widget's state lacks. */
  getState() {
    const text = this.getValue("state");
    try {
      const state = JSON.parse(this.getCache().states.get(text) ?? text);
      const looks = state.looks.slice(0, this.getValue("looks"));
      return { ...state, looks: looks.map((look) => look.map((piece) => ({ ...piece }))) };
    } catch {
      return { looks: [] }; // the state is empty, or the next run reports its error
    }
  }

  /** Return the piece's {image, label, slot, suggestions} or {error}, or {} before it is run. */
  getTile(lookIndex, piece) {
    return this.getCache().tiles.get(getTileKey(lookIndex, piece)) ?? {};
  }

  /** Keep the tiles of earlier views too, so that undo and earlier attempts show at once. */
  getCache() {
    const record = getRecord(this.node);
    const { view } = record;
    if (!record.cache || (view?.directory && view.directory !== record.cache.directory)) {
      record.cache = { directory: view?.directory, states: new Map(), tiles: new Map() };
    }
    const { cache } = record;
    if (view?.state && cache.view !== view) {
      cache.view = view;
      cache.states.set(view.inputs.state, view.state);
      JSON.parse(view.state).looks.forEach((look, lookIndex) =>
        look.forEach((piece, index) => {
          const [key, tile] = [getTileKey(lookIndex, piece), view.tiles[lookIndex][index]];
          const previous = cache.tiles.get(key);
          if (!tile.image && !tile.error) return;
          // Only a run's last view has suggestions.
          const suggestions = view.pdf ? tile.suggestions : previous?.suggestions;
          cache.tiles.set(key, { ...tile, suggestions });
        }),
      );
    }
    return cache;
  }

  /** Whether the latest run had the choices that the widgets have now. */
  isViewCurrent() {
    const { inputs, state } = getRecord(this.node).view ?? {};
    const isSameState = [inputs?.state, state].includes(this.getValue("state"));
    return isSameState && inputs.export === this.getValue("export");
  }

  listExportedLooks() {
    const numbers = (String(this.getValue("export")).match(/\d+/g) ?? []).map(Number);
    const all = Array.from({ length: this.getValue("looks") }, (_, index) => index + 1);
    const valid = numbers.filter((number) => all.includes(number));
    return valid.length ? valid : all;
  }

  setExportedLooks(numbers) {
    const hasAll = numbers.length === this.getValue("looks");
    this.setValues({ export: hasAll ? "" : numbers.toSorted((a, b) => a - b).join(", ") });
  }

  setValues(values) {
    recordChange(() => {
      for (const [name, value] of Object.entries(values)) findWidget(this.node, name).value = value;
    });
    this.onChange();
  }

  /** Apply `edit` to a copy of the looks, store them, and run the node. */
  editLooks(edit) {
    const state = this.getState();
    edit(state.looks);
    this.setValues({ state: JSON.stringify(state), redo: "" });
    queueNode(this.node);
  }

  /**
   * Merge `changes` into a piece; an undefined value removes its key, and null removes the piece.
   * With `inAllLooks`, each look's piece in the same slot changes. An index past the end adds one.
   */
  editPiece({ lookIndex, index }, changes, inAllLooks = false) {
    this.editLooks((looks) => {
      const edited = looks[lookIndex][index];
      const slot = edited && this.getTile(lookIndex, edited).slot;
      looks.forEach((look, otherIndex) => {
        if (otherIndex !== lookIndex && !inAllLooks) return;
        const isInSlot = (piece, i) => i > 0 && slot && this.getTile(otherIndex, piece).slot === slot;
        const target = otherIndex === lookIndex || !index ? index : look.findIndex(isInSlot);
        if (look[target]) {
          look.splice(target, 1, ...(changes ? [{ ...look[target], ...changes }] : []));
        } else if (changes && !isSeed(changes) && look.length < MAX_PIECES) {
          look.push({ ...changes });
        }
      });
    });
  }
}

export function isSeed(piece) {
  return !(piece.words || piece.image || piece.product);
}

export function isGenerated(piece) {
  return Boolean(piece.words) && !piece.image && !piece.product;
}

/** The changes that replace a piece with `source`: {words}, {image} or {product}. */
export function createReplacement(source) {
  const keys = ["image", "product", "colour", "fabric", "label"];
  if (source.words) keys.push("attempt", "last_attempt");
  return { ...Object.fromEntries(keys.map((key) => [key, undefined])), ...source };
}

export function getTileKey(lookIndex, piece) {
  const names = ["words", "attempt", "image", "product", "colour", "fabric", "label"];
  return JSON.stringify([lookIndex, ...names.map((name) => piece[name] || "")]);
}
