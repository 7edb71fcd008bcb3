// Drawing of upright check images. A region is [left, top, right, bottom], in fractions.
import { createElement } from "./dom.js";

const CROP_MARGIN = [0.015, 0.035];
const FLAGGED_COLOUR = "#d9820a", SELECTED_COLOUR = "#1d5fd1";

function toPixels([left, top, right, bottom], { width, height }, [marginX, marginY] = [0, 0]) {
  const [x, y] = [Math.max(left - marginX, 0) * width, Math.max(top - marginY, 0) * height];
  return [x, y, Math.min(right + marginX, 1) * width - x, Math.min(bottom + marginY, 1) * height - y];
}

export function drawImage(canvas, bitmap, flaggedRegions = [], selectedRegions = []) {
  canvas.hidden = !bitmap;
  if (!bitmap) return canvas;
  const context = Object.assign(canvas, { width: bitmap.width, height: bitmap.height }).getContext("2d");
  context.drawImage(bitmap, 0, 0);
  for (const [strokeStyle, regions] of [[FLAGGED_COLOUR, flaggedRegions], [SELECTED_COLOUR, selectedRegions]]) {
    Object.assign(context, { strokeStyle, lineWidth: bitmap.width / 350 }).beginPath();
    for (const region of regions) context.roundRect(...toPixels(region, bitmap, [0.005, 0.01]), 8);
    context.stroke();
  }
  return canvas;
}

/** Return a figure of one region, which grows with its aspect ratio in a row of such figures. */
export function createCrop(bitmap, region, caption) {
  const [x, y, width, height] = toPixels(region, bitmap, CROP_MARGIN);
  const canvas = Object.assign(createElement("canvas"), { width, height });
  canvas.getContext("2d").drawImage(bitmap, x, y, width, height, 0, 0, width, height);
  const figure = createElement("figure", canvas, caption && createElement("figcaption", caption));
  figure.style.flexGrow = caption ? 1 : width / height;
  return figure;
}
