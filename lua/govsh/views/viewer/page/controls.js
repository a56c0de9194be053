// The keys and the buttons.

import { fit, zoom } from "./camera.js";
import { byId, fill, html, table } from "./dom.js";
import { act, offer } from "./state.js";

const ZOOM_STEP = 1.25;

/** Each row has what it does, and by key the action and its parameters. */
const KEYS = [
    ["Go to the producer, or to a user", { ArrowUp: ["up"], ArrowDown: ["down"] }],
    ["Take another of those", { ArrowLeft: ["aside", -1], ArrowRight: ["aside", 1] }],
    ["Unfold a box or open a function; fold or leave it", { Enter: ["enter"], Backspace: ["leave"] }],
    ["Search", { "/": ["focusSearch"] }],
    ["The next or the previous find or change", { n: ["next"], p: ["previous"] }],
    ["The previous or the next change of the same kind", { ",": ["like", -1], ".": ["like", 1] }],
    ["The graph or the changes", { d: ["toggleChanges"] }],
    ["The version before or after", { "[": ["stepVersion", -1], "]": ["stepVersion", 1] }],
    ["Copy the selection for the prompt", { c: ["copy"] }],
    ["Select nothing", { Escape: ["select", null] }],
    ["Zoom, as Ctrl and the wheel do; show all",
        { "+": ["zoom", ZOOM_STEP], "-": ["zoom", 1 / ZOOM_STEP], f: ["fit"] }],
    ["Light or dark", { t: ["switchTheme"] }],
    ["These keys", { "?": ["showKeys"] }],
];
const KEY_SIGNS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };

const BUTTONS = {
    "show-graph": ["toggleChanges", false], "show-changes": ["toggleChanges", true], details: ["toggleDetails"],
    "save-svg": ["saveSvg"], "save-png": ["savePng"], theme: ["switchTheme"], "show-keys": ["showKeys"],
    "zoom-in": ["zoom", ZOOM_STEP], "zoom-out": ["zoom", 1 / ZOOM_STEP], fit: ["fit"],
};

const actionOf = new Map(KEYS.flatMap(([, keys]) => Object.entries(keys)));
const dialog = byId("keys");

fill(dialog,
    table(KEYS.map(([help, keys]) => [Object.keys(keys).map(key => html("kbd", {}, KEY_SIGNS[key] || key)), help])));
dialog.addEventListener("click", () => dialog.close());

for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", () => act(...action));

// After a click with the mouse, Enter is for the graph again.
addEventListener("click", event => event.detail > 0 && event.target.closest("button") && document.activeElement.blur());

addEventListener("keydown", event => {
    const isTaken = event.target.closest("input, select") || event.key === "Enter" &&
        event.target.closest("button, summary");
    const isChord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (isTaken || isChord || dialog.open || !actionOf.has(event.key)) return;
    event.preventDefault();
    act(...actionOf.get(event.key));
});

offer({ zoom, fit, showKeys: () => dialog.showModal() });
