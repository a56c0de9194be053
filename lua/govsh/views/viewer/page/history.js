// The tree of versions, with their verdicts.

import { byId, fill, html, svg } from "./dom.js";
import { act, view } from "./state.js";
import { count, plural } from "./words.js";

const ROW_HEIGHT = 44, LANE_WIDTH = 11, MOST_LANES = 6, LEFT = 17, REACH = 50;
const TONES = { identical: "good", same: "good", different: "bad" };

const list = byId("history");
const toneOf = row => row.forced ? "bad" : row.verdict ? TONES[row.verdict] || "doubtful" : "faint";

/** A first child goes on in its parent's lane, and a later one takes the first lane that is free from there on. */
function assignLanes(rows) {
    const places = new Map(), lastInLane = [];
    rows.forEach((row, index) => {
        const parent = places.get(row.parent);
        let lane = parent && lastInLane[parent.lane] === parent.index ? parent.lane : 0;
        while (parent && lastInLane[lane] > parent.index) lane++;
        lastInLane[lane] = index;
        places.set(row.version, { index, lane, parent, x: LEFT + Math.min(lane, MOST_LANES - 1) * LANE_WIDTH,
            y: (index + 0.5) * ROW_HEIGHT });
    });
    return { places, lanes: Math.min(lastInLane.length, MOST_LANES) };
}

/** @type {{places: Map<string, Object>, lanes: number}} */
let tree = { places: new Map(), lanes: 0 };
/** Only the rows near the view exist: those from `first` up to `end`. */
let drawn = { first: 0, end: 0 };

function rails(rows, width) {
    const track = ({ x, y, parent }) => `M${parent.x} ${parent.y}Q${x} ${parent.y} ${x} ${parent.y + 16}V${y}`;
    const passing = [...tree.places.values()].filter(({ index, parent }) =>
        parent && index >= drawn.first && parent.index < drawn.end);
    const dot = row => {
        const { x, y } = tree.places.get(row.version), isCurrent = row.version === view.log.current;
        const style = { fill: isCurrent ? "currentColor" : "var(--frame)", stroke: "currentColor", "stroke-width": 2 };
        return svg("circle", { class: toneOf(row), cx: x, cy: y, r: isCurrent ? 5 : 3.5, ...style });
    };
    return svg("svg", { width, height: view.log.versions.length * ROW_HEIGHT },
        svg("path", { d: passing.map(track).join(""), fill: "none", stroke: "var(--rule)", "stroke-width": 2 }),
        rows.map(dot));
}

function versionRow(row) {
    const verdict = row.summary && row.summary.split(" (")[0] + (row.forced ? ", forced" : "");
    const counts = row.removed + row.added > 0 && `−${count(row.removed)} +${count(row.added)}`;
    const click = event => event.shiftKey
        ? act("showVersion", view.version, row.version)
        : act("showVersion", row.version, view.against && row.parent);
    const hint = [row.label, row.summary, "Shift-click to compare with it"].filter(Boolean).join("\n");
    const marks = {
        class: row.version === view.against ? "row against" : "row", "aria-current": row.version === view.version,
    };
    return html("button", { ...marks, title: hint, click },
        html("span", {}, html("b", {}, [row.version, ...row.tags].join(" ")), " ",
            row.parent ? row.label : view.log.title),
        html("small", {}, verdict && [html("span", { class: toneOf(row) }, verdict), " · "],
            counts || plural(row.nodes, "node")));
}

function drawRowsAround(middle) {
    const all = view.log.versions, width = LEFT + tree.lanes * LANE_WIDTH + 4;
    drawn = { first: Math.max(0, middle - REACH), end: Math.min(all.length, middle + REACH) };
    const rows = all.slice(drawn.first, drawn.end);
    const style = `height: ${all.length * ROW_HEIGHT}px; padding-top: ${drawn.first * ROW_HEIGHT}px`;
    list.style.setProperty("--rails", `${width}px`);
    fill(list, html("div", { style }, rows.map(versionRow)), rails(rows, width));
}

/** Marks the versions that are shown, and scrolls to the later one. */
export function markVersions() {
    drawRowsAround(tree.places.get(view.version).index);
    // By then the list below has taken its room.
    requestAnimationFrame(() => {
        const row = list.querySelector("[aria-current=true]");
        if (row) row.scrollIntoView({ block: "nearest" });
    });
}

function rowInView() {
    return Math.floor((list.scrollTop + list.clientHeight / 2) / ROW_HEIGHT);
}

export function showHistory() {
    tree = assignLanes(view.log.versions);
    drawRowsAround(Math.min(rowInView(), view.log.versions.length));
}

list.addEventListener("scroll", () => {
    const middle = rowInView(), margin = REACH / 2;
    const nearsTop = drawn.first > 0 && middle < drawn.first + margin;
    const nearsEnd = drawn.end < view.log.versions.length && middle > drawn.end - margin;
    if (nearsTop || nearsEnd) drawRowsAround(middle);
});
