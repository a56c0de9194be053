// Two versions compared: a list of the kinds of change, and one change before and after.

import { byId, fill, html, table } from "./dom.js";
import { chooseRow, showList } from "./list.js";
import { section, showComparison } from "./panel.js";
import { ask, has, isLive } from "./source.js";
import { show, showNothing, stage } from "./stage.js";
import { act, offer, turns, versionNamed, view } from "./state.js";
import { count, plural } from "./words.js";

const SIGNS = { removed: "− ", added: "+ ", changed: "Δ " };

const newTurn = turns();
/** @type {?{list: Object, index: number, instance: number}} */
let shown = null;

/** To be called when something else takes the stage. */
export function leaveChanges() {
    newTurn();
    shown = null;
}

/** The options of a long history take a while to make, so a menu gets them only when it is about to be used. */
function versionMenu(id, chosen, change) {
    const option = row => html("option", { value: row.version, selected: row.version === chosen ? "" : null },
        `${row.version} ${row.parent ? row.label.slice(0, 40) : "as opened"}`);
    const complete = ({ currentTarget: menu }) => {
        if (menu.options.length < view.log.versions.length) fill(menu, view.log.versions.map(option));
    };
    const listeners = { change: event => change(event.target.value), pointerenter: complete, focus: complete };
    return html("select", { id, "aria-label": id, ...listeners }, option(versionNamed(chosen)));
}

function overview(list) {
    const cell = line => typeof line === "string" ? line : html("span", { class: line.mark }, line.text);
    return [
        section(`${view.against} → ${view.version}`, list.summary.split("  ·  ").map(fact => html("p", {}, fact))),
        list.tables.map(({ heading, rows }) => section(heading, table(rows.map(row => row.map(cell))))),
    ];
}

function describeChange(row, change, instance) {
    const step = direction => () => act("like", direction);
    const line = ({ mark, text }) => html("div", { class: SIGNS[mark] ? mark : "faint" }, (SIGNS[mark] || "  ") + text);
    const canGo = change.place && has("picture", { version: view.version });
    return [
        section("", html("h3", {}, row.heading),
            (change.caption || []).map(text => html("p", { class: "faint" }, text)),
            html("div", { class: "links" },
                row.count > 1 &&
                    html("span", { id: "instance" }, `${count(instance + 1)} of ${count(row.count)} alike`),
                row.count > 1 && isLive && [html("button", { click: step(-1), title: "," }, "‹"),
                    html("button", { click: step(1), title: "." }, "›")],
                canGo && html("button", { id: "locate", click: () => act("goTo", change.place) }, "Show in the graph")),
            html("details", { open: change.picture ? null : "" }, html("summary", {}, "As text"),
                html("div", { class: "code diff" }, change.lines.map(line)))),
    ];
}

async function showChange(list, index, instance) {
    const isLatest = newTurn(), options = { version: view.version, against: view.against, index, instance };
    const change = has("change", options) ? await ask("change", options) : { lines: [] };
    if (!isLatest()) return;
    shown = { list, index, instance };
    view.selected = null;
    if (change.picture) show(change.picture, {});
    else showNothing("This report has no room for the picture of this change.");
    await showComparison([describeChange(list.changes[index], change, instance), overview(list)]);
}

function changeRow(list, row, index) {
    const counts = Object.keys(SIGNS).filter(mark => row[mark]).map(mark =>
        html("span", { class: mark }, `${SIGNS[mark].trim()}${count(row[mark])} `));
    return {
        content: [html("b", {}, row.heading),
            html("small", {}, counts, row.count > 1 && `· ${count(row.count)} times`)],
        hint: row.heading, choose: () => showChange(list, index, 0),
    };
}

export async function drawChanges() {
    const isLatest = newTurn(), pair = { version: view.version, against: view.against };
    fill(byId("place"), versionMenu("before", view.against, name => act("showVersion", view.version, name)), "→",
        versionMenu("after", view.version, name => act("showVersion", name, view.against)));
    const list = has("changes", pair) && await ask("changes", pair);
    if (!isLatest()) return;
    stage.canFold = () => false;
    view.selected = null;
    const rows = list ? list.changes.map((row, index) => changeRow(list, row, index)) : [];
    const total = rows.length && list.changes.reduce((sum, row) => sum + row.count, list.omitted);
    showList(total ? `${plural(total, "change")}; n goes to the next` : "", rows,
        list && list.omitted > 0 && `and ${count(list.omitted)} more; \`diff all=true\` lists them`);
    if (rows.length) return chooseRow(0);
    showNothing(list ? "No node differs between these versions."
        : "This report compares each step with the one before, and the first with the last.");
    return showComparison(list ? overview(list) : []);
}

offer({
    /** Goes to the next or the previous change of the kind that is shown. */
    like(direction) {
        if (!shown || !isLive) return undefined;
        const { list, index, instance } = shown, alike = list.changes[index].count;
        return showChange(list, index, (instance + direction + alike) % alike);
    },
});
