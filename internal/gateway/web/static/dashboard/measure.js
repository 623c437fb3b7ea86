// Fits names into pictures, where text does not wrap or clip itself.

const context = document.createElement("canvas").getContext("2d");
if (context) context.font = `500 12px ${getComputedStyle(document.body).fontFamily}`;

/** @param {string} text as the pictures' style draws it */
export const textWidth = (text) => Math.ceil(context?.measureText(text).width ?? 8 * text.length);

/**
 * Cuts out the middle of a text that is too wide. Names in a fleet tend to differ at the end.
 * @type {(text: string, width: number) => string}
 */
export function fit(text, width) {
  if (textWidth(text) <= width) return text;
  const characters = [...text];
  for (let keep = Math.min(characters.length - 1, Math.floor(width / 4)); keep > 1; keep--) {
    const head = Math.floor(keep / 2);
    const cut = `${characters.slice(0, head).join("")}…${characters.slice(head - keep).join("")}`;
    if (textWidth(cut) <= width) return cut;
  }
  return "…";
}
