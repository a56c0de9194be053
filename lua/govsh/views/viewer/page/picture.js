// A picture from views/viewer/layout.lua, with its panels side by side and each part in its place.

/**
 * @typedef {Object} Part A box, a frame or an arrow. Only an arrow lacks x, y, width and height.
 * @property {"node"|"folded"|"port"|"border"|"stub"|"frame"|"arrow"|"heading"} form
 * @property {string} [key] The same in every picture that has this part.
 * @property {string} [title]
 * @property {{text: string, mark?: string}[]} [lines]
 * @property {string} [address] Of a group.
 * @property {number} [node]
 * @property {number} [value]
 * @property {number} panel
 * @property {Part} [from]
 * @property {Part} [to]
 * @property {number[][]} [points] Of an arrow: its Bézier points, and then its tip.
 */

const PANEL_GAP = 80, HEADING_HEIGHT = 40;

function placed(part, numbers, left, top) {
    const [x, y, width, height] = numbers;
    if (part.form === "frame") return { ...part, x: left + x, y: top + y, width, height };
    if (part.form !== "arrow") return { ...part, x: left + x - part.width / 2, y: top + y - part.height / 2 };
    const points = [];
    for (let at = 0; at < numbers.length; at += 2) points.push([left + numbers[at], top + numbers[at + 1]]);
    return { ...part, points };
}

function expandRuns(runs) {
    const homes = [-1];
    for (const run of runs ? runs.split(",") : []) {
        const [home, length = 1] = run.split("*").map(Number);
        for (let done = 0; done < length; done++) homes.push(home);
    }
    return homes;
}

export class Picture {
    /** @param {{panels: Object[], positions: string, homes?: string}} answer */
    constructor(answer) {
        /** @type {Part[]} */
        this.parts = [];
        this.width = -PANEL_GAP;
        this.height = 0;
        JSON.parse(answer.positions).forEach((places, index) => this.addPanel(answer.panels[index], index, places));
        this.homes = expandRuns(answer.homes);
        this.boxes = this.parts.filter(part => !["arrow", "frame", "heading"].includes(part.form));
        this.arrows = this.parts.filter(part => part.form === "arrow");
        this.byKey = new Map(this.parts.filter(part => part.key).map(part => [part.key, part]));
    }

    addPanel({ heading, parts }, panel, [[drawnWidth, height], ...places]) {
        const left = this.width + PANEL_GAP, top = heading ? HEADING_HEIGHT : 0;
        const width = Math.max(drawnWidth, heading ? 120 : 0);
        const own = parts.map((part, index) =>
            ({ ...placed(part, places[index], left + (width - drawnWidth) / 2, top), panel }));
        for (const arrow of own.filter(part => part.form === "arrow")) {
            arrow.from = own[arrow.from];
            arrow.to = own[arrow.to];
        }
        this.parts.push(...own);
        if (heading) this.parts.push({ form: "heading", title: heading, x: left, y: 0, width, height: top, panel });
        this.width = left + width;
        this.height = Math.max(this.height, top + height);
    }

    /**
     * @param {number} node An id.
     * @returns {Part|undefined} The box that stands for it, perhaps among others.
     */
    homeOf(node) {
        return this.parts[this.homes[node]];
    }

    /**
     * @param {number[]} nodes
     * @returns {Map<Part, number>} How many of them each box stands for.
     */
    tally(nodes) {
        const counts = new Map();
        for (const node of nodes) {
            const home = this.homeOf(node);
            if (home) counts.set(home, (counts.get(home) || 0) + 1);
        }
        return counts;
    }
}

/**
 * @param {Part} inner
 * @param {Part} frame
 */
export function liesIn(inner, frame) {
    const x = inner.x + inner.width / 2, y = inner.y + inner.height / 2;
    return inner !== frame && inner.width <= frame.width && inner.height <= frame.height &&
        x > frame.x && x < frame.x + frame.width && y > frame.y && y < frame.y + frame.height;
}
