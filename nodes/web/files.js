// Read and upload files through ComfyUI's own routes.

import { api } from "../../scripts/api.js";
import { createElement } from "./dom.js";

/** `file` is {filename, subfolder, type}. */
export function getFileUrl(file) {
  return api.apiURL(`/view?${new URLSearchParams(file)}`);
}

export function createImage(file, alt) {
  const attributes = { src: getFileUrl(file), alt, draggable: "false", onerror: showMissingImage };
  return createElement("img", attributes);
}

function showMissingImage(event) {
  event.target.replaceWith(createElement("span", { class: "sf-error" }, "Missing image"));
}

export function createFileLink(text, file, className = null) {
  // The query differs between runs, since the browser may have cached the file that was replaced.
  const href = getFileUrl(file);
  const onclick = (event) => {
    event.currentTarget.href = `${href}&time=${Date.now()}`;
  };
  return createElement("a", { href, target: "_blank", class: className, onclick }, text);
}

/** Return the file's path in the input directory. ComfyUI renames it if the name is taken. */
export async function uploadImage(file, subfolder = "") {
  const body = new FormData();
  body.append("image", file, file.name.replaceAll(";", ",")); // the server misparses semicolons
  body.append("subfolder", subfolder);
  const response = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!response.ok) throw new Error(`${file.name} could not be uploaded (${response.statusText}).`);
  const { name } = await response.json();
  return subfolder ? `${subfolder}/${name}` : name;
}

/** Copy a result to `input/picks`, with its metadata, and return its path there. */
export async function copyToInput(file) {
  const response = await fetch(getFileUrl(file));
  if (!response.ok) throw new Error(`${file.filename} is missing. Run the workflow again.`);
  return uploadImage(new File([await response.blob()], file.filename), "picks");
}

export function selectFile(onSelect) {
  const onchange = (event) => event.target.files[0] && onSelect(event.target.files[0]);
  createElement("input", { type: "file", accept: "image/*,.heic,.heif", onchange }).click();
}
