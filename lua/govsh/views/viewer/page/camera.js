// Pans and zooms the stage, and keeps the small map of it.

import { byId, fill, svg } from "./dom.js";
import { theme } from "./theme.js";

const MARGIN = 56, READABLE = 0.8, CLOSEST = 3, FARTHEST = 0.02, MAP_WIDTH = 70, MAP_HEIGHT = 190, DRAG_PIXELS = 4;

const stage = byId("stage"), map = byId("map"), frame = svg("rect", { "vector-effect": "non-scaling-stroke" });

/** A point of the picture is at x + scale * its own x on the stage. */
export const camera = { x: 0, y: 0, scale: 1 };

let extent = { width: 1, height: 1 };

function moveTo(x, y, scale = camera.scale) {
    Object.assign(camera, { x, y, scale });
    byId("world").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    const seen = { x: -x / scale, y: -y / scale, width: stage.clientWidth / scale, height: stage.clientHeight / scale };
    for (const [name, value] of Object.entries(seen)) frame.setAttribute(name, value);
    map.toggleAttribute("hidden", isInView({ x: 0, y: 0, ...extent }, 0));
}

/** @param {number} dx In pixels. */
export function pan(dx, dy) {
    moveTo(camera.x + dx, camera.y + dy);
}

/** @param {number} factor The point at x and y of the stage stays where it is. */
export function zoom(factor, x = stage.clientWidth / 2, y = stage.clientHeight / 2) {
    const scale = Math.max(FARTHEST, Math.min(CLOSEST, camera.scale * factor)), change = scale / camera.scale;
    moveTo(x - (x - camera.x) * change, y - (y - camera.y) * change, scale);
}

function fittingScale() {
    return Math.min(1.1, (stage.clientWidth - MARGIN) / extent.width,
        (stage.clientHeight - 2 * MARGIN) / extent.height);
}

function centreOn(x, y, scale = camera.scale) {
    moveTo(stage.clientWidth / 2 - x * scale, stage.clientHeight / 2 - y * scale, scale);
}

export function fit() {
    centreOn(extent.width / 2, extent.height / 2, Math.max(FARTHEST, fittingScale()));
}

/**
 * Shows all if it can be read so, and otherwise the top.
 * @param {number} middle Where the top is, across.
 */
export function begin(middle) {
    if (fittingScale() >= READABLE) return fit();
    const scale = Math.max(READABLE, Math.min(1, (stage.clientWidth - MARGIN) / extent.width));
    const half = (stage.clientWidth - MARGIN) / scale / 2;
    const x = 2 * half >= extent.width ? extent.width / 2 : Math.max(half, Math.min(extent.width - half, middle));
    return moveTo(stage.clientWidth / 2 - x * scale, MARGIN, scale);
}

/** @param {{x: number, y: number, width: number, height: number}} area */
export function isInView(area, margin = 24) {
    const left = camera.x + area.x * camera.scale, top = camera.y + area.y * camera.scale;
    return left >= margin && left + area.width * camera.scale <= stage.clientWidth - margin &&
        top >= margin && top + area.height * camera.scale <= stage.clientHeight - margin;
}

/** @param {{x: number, y: number, width: number, height: number}} area It is moved to only if it cannot be read. */
export function bringIntoView(area) {
    if (isInView(area) && camera.scale >= READABLE / 2) return;
    const scale = Math.max(READABLE, camera.scale), room = (stage.clientHeight - 2 * MARGIN) / scale;
    centreOn(area.x + area.width / 2, area.y + Math.min(area.height, room) / 2, scale);
}

/** @param {{x: number, y: number, width: number}} area */
export function distanceFromMiddle(area) {
    return Math.hypot(camera.x + (area.x + area.width / 2) * camera.scale - stage.clientWidth / 2,
        camera.y + area.y * camera.scale - stage.clientHeight / 2);
}

/**
 * @param {import("./picture.js").Picture} picture
 * @param {function(Object): string} colorOf
 */
export function drawMap(picture, colorOf) {
    extent = { width: Math.max(1, picture.width), height: Math.max(1, picture.height) };
    const scale = Math.min(MAP_WIDTH / extent.width, MAP_HEIGHT / extent.height), pad = 6 / scale;
    map.setAttribute("viewBox", [-pad, -pad, extent.width + 2 * pad, extent.height + 2 * pad].join(" "));
    map.setAttribute("width", Math.max(36, extent.width * scale + 12));
    map.setAttribute("height", extent.height * scale + 12);
    frame.setAttribute("style", `fill: ${theme.accent}; fill-opacity: .12; stroke: ${theme.accent}`);
    const marks = picture.boxes.map(box =>
        svg("rect", { x: box.x, y: box.y, width: box.width, height: box.height, fill: colorOf(box) }));
    fill(map, marks, frame);
    pan(0, 0);
}

stage.addEventListener("wheel", event => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 16, bounds = stage.getBoundingClientRect();
    const dx = event.deltaX * unit, dy = event.deltaY * unit;
    if (event.ctrlKey || event.metaKey) {
        zoom(Math.exp(-Math.max(-25, Math.min(25, dy)) / 100), event.clientX - bounds.left, event.clientY - bounds.top);
    } else {
        pan(event.shiftKey ? -dx - dy : -dx, event.shiftKey ? 0 : -dy);
    }
}, { passive: false });

let drag = null;

stage.addEventListener("pointerdown", event => {
    drag = { x: event.clientX, y: event.clientY, hasMoved: false };
});

stage.addEventListener("pointermove", event => {
    if (!drag || !event.buttons) return;
    const dx = event.clientX - drag.x, dy = event.clientY - drag.y;
    if (!drag.hasMoved && Math.hypot(dx, dy) < DRAG_PIXELS) return;
    stage.setPointerCapture(event.pointerId);
    drag = { x: event.clientX, y: event.clientY, hasMoved: true };
    pan(dx, dy);
});

// The end of a drag is no click.
stage.addEventListener("click", event => drag && drag.hasMoved && event.stopImmediatePropagation(), true);

for (const kind of ["pointerdown", "pointermove"]) {
    map.addEventListener(kind, event => {
        if (!event.buttons) return;
        map.setPointerCapture(event.pointerId);
        const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());
        centreOn(point.x, point.y);
    });
}

addEventListener("resize", () => pan(0, 0));
