// Draws the parts of a picture. All paint is in attributes, so a saved copy needs no style sheet.
// The sizes of text are those that views/viewer/layout.lua has made room for.

import { svg } from "./dom.js";
import { KINDS, blend, isBright, theme } from "./theme.js";
import { count } from "./words.js";

const SANS = "Helvetica, Arial, sans-serif", MONO = "ui-monospace, 'DejaVu Sans Mono', Menlo, Consolas, monospace";
const TITLE_HEIGHT = 30, LINE_HEIGHT = 14, BAR_HEIGHT = 10;

/**
 * @typedef {Object} Decoration What a box shows beyond what govsh drew.
 * @property {string} [fill] In place of its kind's colour.
 * @property {boolean} [isPlain] It has neither.
 * @property {string} [ring]
 * @property {{text: string, color: string}[]} badges
 */

function text(content, x, y, attributes) {
    return svg("text", { x, y, "text-anchor": "middle", "font-family": SANS, ...attributes }, content);
}

function paintOf(box, decoration) {
    const paint = { fill: theme.paper, border: theme.arrow, ink: theme.ink, faint: theme.faint };
    const color = theme.marks[box.mark] || !decoration.isPlain && theme.kinds[box.kind];
    if (decoration.fill) {
        const ink = isBright(decoration.fill) ? "#111111" : "#ffffff";
        return { ...paint, fill: decoration.fill, ink, faint: ink };
    }
    if (box.mark === "context" || box.form === "stub") return { ...paint, border: theme.rule, ink: theme.faint };
    return color ? { ...paint, fill: blend(theme.paper, color, theme.tint * 0.8), border: color } : paint;
}

function mixBar(box) {
    const width = box.width - 28, total = Object.values(box.mix).reduce((sum, share) => sum + share, 0);
    let x = 14;
    return KINDS.filter(([kind]) => box.mix[kind]).map(([kind]) => {
        const share = width * box.mix[kind] / total;
        x += share;
        return svg("rect", { x: x - share, y: TITLE_HEIGHT - 3, width: share, height: 5, fill: theme.kinds[kind] });
    });
}

/** They sit on the lower edge, since the upper one has the arrows' heads and numbers. */
function badges(box, list) {
    let right = box.width + 16;
    return list.map(({ text: content, color }) => {
        const width = content.length * 6.2 + 12;
        right -= width + 3;
        return svg("g", { class: "badge", transform: `translate(${right + 3} ${box.height - 7})` },
            svg("rect", { width, height: 16, rx: 8, fill: color, stroke: theme.paper }),
            text(content, width / 2, 11.7,
                { "font-size": 10.5, "font-weight": 700, fill: isBright(color) ? "#111111" : "#ffffff" }));
    });
}

function outline(box, radius, margin, attributes) {
    const size = { width: box.width + 2 * margin, height: box.height + 2 * margin };
    return svg("rect", { x: -margin, y: -margin, ...size, rx: radius + margin, ...attributes });
}

function boxText(box, paint) {
    const middle = box.width / 2, top = TITLE_HEIGHT + (box.mix ? BAR_HEIGHT : 0) + 5;
    if (box.form === "stub") return text(box.title, middle, 14, { "font-size": 11, fill: paint.ink });
    return [
        text(box.title, middle, 19.5,
            { "font-size": 13, "font-weight": box.mark === "context" ? 400 : 700, fill: paint.ink }),
        box.lines.map((line, index) => text(line.text, middle, top + index * LINE_HEIGHT, {
            "font-family": MONO, "font-size": 10.5,
            fill: line.mark === "type" ? paint.faint : theme.marks[line.mark] || paint.ink,
        })),
    ];
}

/**
 * @param {import("./picture.js").Part} box
 * @param {Decoration} decoration
 * @param {boolean} isSelected
 */
export function drawBox(box, decoration, isSelected) {
    const paint = paintOf(box, decoration), opens = box.form === "folded" || box.callee !== undefined;
    const radius = { port: 15, border: 15, stub: 10 }[box.form] || 7;
    const dashes = box.mark === "removed" ? "5 3" : box.form === "border" ? "2 3" : undefined;
    const body = { fill: paint.fill, stroke: paint.border, "stroke-dasharray": dashes };
    const hint = box.tooltip || box.form === "folded" && [`${count(box.count)} nodes; click to unfold`];
    return svg("g", { class: `box ${box.form}`, transform: `translate(${box.x} ${box.y})`, "data-key": box.key },
        hint && svg("title", {}, hint.join("\n")),
        decoration.ring &&
            outline(box, radius, 3, { class: "found", fill: "none", stroke: decoration.ring, "stroke-width": 3 }),
        isSelected && outline(box, radius, 5,
            { class: "selected", fill: theme.accent, "fill-opacity": 0.2, stroke: theme.accent, "stroke-width": 2 }),
        opens && outline(box, radius, 0, { ...body, transform: "translate(4 4)" }),
        outline(box, radius, 0, { ...body, class: "body", "stroke-width": box.mark === "added" ? 2 : 1.1 }),
        box.mix && !decoration.isPlain && !theme.marks[box.mark] && mixBar(box),
        boxText(box, paint), badges(box, decoration.badges));
}

/**
 * @param {import("./picture.js").Part} frame
 * @param {boolean} isSelected
 */
export function drawFrame(frame, isSelected) {
    const stroke = isSelected ? theme.accent : frame.strong ? theme.arrow : theme.rule;
    return svg("g", { class: "frame", transform: `translate(${frame.x} ${frame.y})`, "data-key": frame.key },
        outline(frame, 10, 0, { fill: theme.frame, stroke, "stroke-width": isSelected ? 2 : 1 }));
}

/**
 * It is drawn over the arrows, which Graphviz lets run through it.
 * @param {import("./picture.js").Part} frame
 * @param {boolean} canFold
 */
export function drawFrameTitle(frame, canFold) {
    return svg("g", { class: canFold ? "fold" : "caption", transform: `translate(${frame.x} ${frame.y})` },
        canFold && svg("title", {}, "Click to fold"),
        text(`${canFold ? "▾ " : ""}${frame.title}`, 10, 17, {
            "text-anchor": "start", "font-size": 12, "font-weight": 700, fill: frame.strong ? theme.ink : theme.faint,
            stroke: theme.frame, "stroke-width": 6, "stroke-linejoin": "round", "paint-order": "stroke",
        }));
}

/** @param {import("./picture.js").Part} heading */
export function drawHeading(heading) {
    return svg("g", { transform: `translate(${heading.x} ${heading.y})` },
        text(heading.title, heading.width / 2, 12, { "font-size": 14, "font-weight": 700, fill: theme.faint }),
        svg("path", { d: `M0 21H${heading.width}`, stroke: theme.rule }));
}

/** A point that lies `distance` before the tip, along the last stretch of the curve. */
function nearTip(points, distance) {
    const [tip, ...control] = points.slice(-5).reverse();
    let point = tip;
    for (let t = 0; t <= 1 && Math.hypot(point[0] - tip[0], point[1] - tip[1]) < distance; t += 0.01) {
        const weights = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t ** 3];
        point = [0, 1].map(axis => control.reduce((sum, corner, index) => sum + corner[axis] * weights[index], 0));
    }
    return point;
}

function arrowLabel(arrow, color) {
    const [x, y] = nearTip(arrow.points, 17), width = arrow.label.length * 5.2 + 8;
    return svg("g", { class: "label" },
        svg("rect", { x: x - width / 2, y: y - 6.5, width, height: 13, rx: 6.5, fill: theme.paper, stroke: color,
            "stroke-width": 0.6 }),
        text(arrow.label, x, y + 3.3, { "font-size": 9.5, fill: color }));
}

/**
 * @param {import("./picture.js").Part} arrow
 * @param {boolean} isSelected
 */
export function drawArrow(arrow, isSelected) {
    if (arrow.points.length < 5) return svg("g", {});
    const color = isSelected ? theme.accent : theme.marks[arrow.mark] || theme.arrow;
    const [start, ...rest] = arrow.points.slice(0, -1), [end, tip] = arrow.points.slice(-2);
    const curve = `M${start}C${rest.join(" ")}`;
    const angle = Math.atan2(tip[1] - end[1], tip[0] - end[0]) * 180 / Math.PI;
    return svg("g", { class: "arrow", fill: "none" },
        svg("path", { d: curve, "stroke-width": 10, "pointer-events": "stroke" }),
        svg("path", {
            class: "line", d: curve, stroke: color, "stroke-width": isSelected || arrow.mark === "added" ? 1.9 : 1.1,
            "stroke-dasharray": arrow.mark === "removed" ? "5 3" : undefined,
        }),
        svg("path", { d: "M0 0L-7.5 3.2V-3.2Z", fill: color, transform: `translate(${tip}) rotate(${angle})` }),
        arrow.label && arrowLabel(arrow, color));
}
