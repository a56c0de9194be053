// The picture that is shown, with what is marked on it. A new picture takes the place of the old one without a jump.

import { begin, camera, distanceFromMiddle, drawMap, pan } from "./camera.js";
import { byId, fill, html, swatch } from "./dom.js";
import { Picture, liesIn } from "./picture.js";
import { drawArrow, drawBox, drawFrame, drawFrameTitle, drawHeading } from "./shapes.js";
import { act, view } from "./state.js";
import { KINDS, theme } from "./theme.js";

const GLIDE = { duration: 180, easing: "ease-out" };

export const stage = {
    picture: new Picture({ panels: [], positions: "[]" }),
    /** @type {function(Object): boolean} Whether a click folds this frame. */
    canFold: () => false,
    /**
     * Each decorates the boxes of a graph, and may give entries for the legend.
     * @type {Array<function(Picture, function(Object): import("./shapes.js").Decoration): *>}
     */
    decorators: [],
};

let elements = new Map();

/** The part that stands for what is selected, if any does. */
export function selectedPart() {
    const { picture } = stage, selected = view.selected;
    if (!selected) return undefined;
    if (selected.part && picture.parts.includes(selected.part)) return selected.part;
    if (selected.node) return picture.homeOf(selected.node);
    return selected.key ? picture.byKey.get(selected.key) : picture.boxes.find(box => box.value === selected.value);
}

function kindsLegend(boxes) {
    const kinds = new Set(boxes.flatMap(box => box.mark ? [] : box.mix ? Object.keys(box.mix) : [box.kind]));
    const marks = new Set(boxes.map(box => box.mark).filter(mark => theme.marks[mark]));
    return [
        [...marks].map(mark => html("span", {}, swatch(theme.marks[mark]), mark)),
        KINDS.filter(([kind]) => kinds.has(kind)).map(([kind, name]) =>
            html("span", {}, swatch(theme.kinds[kind]), name)),
    ];
}

export function repaint() {
    const { picture } = stage, selected = selectedPart();
    const decorations = new Map(picture.boxes.map(box => [box, { badges: [] }]));
    const legends = view.against ? []
        : stage.decorators.map(decorate => decorate(picture, box => decorations.get(box)));
    const draw = part => {
        if (part.form === "arrow") return drawArrow(part, part.from === selected || part.to === selected);
        if (part.form === "frame") return drawFrame(part, part === selected);
        return part.form === "heading" ? drawHeading(part) : drawBox(part, decorations.get(part), part === selected);
    };
    const behind = picture.parts.filter(part => part.form === "frame" || part.form === "heading");
    const frames = behind.filter(part => part.form === "frame");
    elements = new Map([
        ...[...behind, ...picture.arrows].map(part => [draw(part), part]),
        ...frames.map(frame => [drawFrameTitle(frame, stage.canFold(frame)), frame]),
        ...picture.boxes.map(box => [draw(box), box]),
    ]);
    fill(byId("world"), [...elements.keys()]);
    drawMap(picture, box => {
        const { fill: heat, ring, isPlain } = decorations.get(box);
        return ring || heat || theme.marks[box.mark] || !isPlain && theme.kinds[box.kind] || theme.rule;
    });
    fill(byId("legend"), kindsLegend(picture.boxes.filter(box => !decorations.get(box).isPlain)), legends);
}

/** What a part of the old picture has become: itself, or else the box that now has one of its nodes. */
function successor(part, old, picture) {
    const same = picture.byKey.get(part.key);
    return same || picture.homeOf(part.node || old.homes.indexOf(old.parts.indexOf(part)));
}

/** @returns {?number[]} How far the picture has shifted under the part that the eye is on. */
function shiftOf(old, picture, anchor) {
    const nearest = old.boxes.filter(box => box.key).sort((a, b) => distanceFromMiddle(a) - distanceFromMiddle(b));
    for (const part of anchor ? [anchor, ...nearest] : nearest) {
        const next = successor(part, old, picture);
        if (next) return [next.x + next.width / 2 - part.x - part.width / 2, next.y - part.y];
    }
    return null;
}

function glide(old, [dx, dy]) {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    for (const [element, part] of elements) {
        const was = old.byKey.get(part.key);
        const from = was && was.form === part.form && `${was.x + dx - part.x}px ${was.y + dy - part.y}px`;
        element.animate(from ? { translate: [from, "0 0"] } : { opacity: [0, 1] }, GLIDE);
    }
}

/**
 * @param {Object} answer
 * @param {{keepsPlace?: boolean, anchor?: Object}} options The anchor is the part that should not move.
 */
export function show(answer, { keepsPlace, anchor }) {
    const old = stage.picture, picture = new Picture(answer);
    const shift = keepsPlace && shiftOf(old, picture, anchor);
    stage.picture = picture;
    byId("empty").hidden = true;
    repaint();
    if (shift) {
        pan(-shift[0] * camera.scale, -shift[1] * camera.scale);
        glide(old, shift);
    } else {
        const top = picture.boxes.reduce((best, box) => box.y < best.y ? box : best, { x: 0, y: Infinity, width: 0 });
        begin(top.x + top.width / 2);
    }
}

/** @param {string} reason Why there is no picture. */
export function showNothing(reason) {
    show({ panels: [], positions: "[]" }, {});
    Object.assign(byId("empty"), { textContent: reason, hidden: false });
}

/** @returns {Object|undefined} The innermost frame around a part that a click can fold. */
export function frameAround(part) {
    return stage.picture.parts.filter(frame => frame.form === "frame" && stage.canFold(frame) &&
        liesIn(part, frame)).pop();
}

byId("stage").addEventListener("click", event => {
    const part = elements.get(event.target.closest("#world > g"));
    if (!part || part.form === "heading") act("select", null);
    else if (event.target.closest(".fold")) act("fold", part);
    else act("choose", part);
});

byId("stage").addEventListener("dblclick", () => act("enter"));
