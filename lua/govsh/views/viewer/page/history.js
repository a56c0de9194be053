// The tree of versions, with their verdicts.

import { byId, fill, html, svg } from "./dom.js";
import { act, view } from "./state.js";
import { count, plural } from "./words.js";

const ROW_HEIGHT = 44, LANE_WIDTH = 11, MOST_LANES = 6, LEFT = 17;
const TONES = { identical: "good", same: "good", different: "bad" };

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

function rails(rows, places, width) {
    const track = ({ x, y, parent }) => parent ? `M${parent.x} ${parent.y}Q${x} ${parent.y} ${x} ${parent.y + 16}V${y}`
        : "";
    const dot = row => {
        const { x, y } = places.get(row.version), isCurrent = row.version === view.log.current;
        const style = { fill: isCurrent ? "currentColor" : "var(--frame)", stroke: "currentColor", "stroke-width": 2 };
        return svg("circle", { class: toneOf(row), cx: x, cy: y, r: isCurrent ? 5 : 3.5, ...style });
    };
    return svg("svg", { width, height: rows.length * ROW_HEIGHT },
        svg("path",
            { d: [...places.values()].map(track).join(""), fill: "none", stroke: "var(--rule)", "stroke-width": 2 }),
        rows.map(dot));
}

function versionRow(row) {
    const verdict = row.summary && row.summary.split(" (")[0] + (row.forced ? ", forced" : "");
    const counts = row.removed + row.added > 0 && `−${count(row.removed)} +${count(row.added)}`;
    const click = event => event.shiftKey
        ? act("showVersion", view.version, row.version)
        : act("showVersion", row.version, view.against && row.parent);
    const hint = [row.label, row.summary, "Shift-click to compare with it"].filter(Boolean).join("\n");
    return html("button", { class: "row", "data-version": row.version, title: hint, click },
        html("span", {}, html("b", {}, [row.version, ...row.tags].join(" ")), " ",
            row.parent ? row.label : view.log.title),
        html("small", {}, verdict && [html("span", { class: toneOf(row) }, verdict), " · "],
            counts || plural(row.nodes, "node")));
}

/** Marks the versions that are shown. */
export function markVersions() {
    for (const row of byId("history").querySelectorAll(".row")) {
        const isShown = row.dataset.version === view.version;
        row.setAttribute("aria-current", isShown);
        row.classList.toggle("against", row.dataset.version === view.against);
        if (isShown) requestAnimationFrame(() => row.scrollIntoView({ block: "nearest" }));
    }
}

export function showHistory() {
    const rows = view.log.versions, { places, lanes } = assignLanes(rows), width = LEFT + lanes * LANE_WIDTH + 4;
    byId("history").style.setProperty("--rails", `${width}px`);
    fill(byId("history"), rows.map(versionRow), rails(rows, places, width));
    markVersions();
}
