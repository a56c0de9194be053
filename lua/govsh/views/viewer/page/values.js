// A value in the panel: its type, where it comes from and goes, and its elements.

import { fill, html, svg } from "./dom.js";
import { ask, isLive } from "./source.js";
import { act, view } from "./state.js";
import { brief, count, plural } from "./words.js";

/** @param {import("./state.js").Link} link */
function nodeButton(link) {
    return html("button", { title: link.label, click: () => act("goTo", link) }, link.op);
}

function links(lead, buttons, more) {
    return buttons.length > 0 && html("div", { class: "links" }, html("span", { class: "faint" }, lead), buttons,
        more && `and ${count(more)} more`);
}

/** @param {Object} value As views/viewer/details.lua describes it. */
export function valueCard(value) {
    if (value.absent) return html("div", { class: "value faint" }, `${value.port} is absent`);
    const end = name => html("button", { click: () => act("goTo", { value: value.value }) }, name);
    const source = value.producer ? nodeButton(value.producer)
        : value.is_input && value.port && !value.users && end("input");
    const users = value.users ? [...value.users.map(nodeButton), value.is_output && end("output")] : [];
    const wantsElements = !(value.is_stored && value.elements);
    return html("div", { class: "value" },
        html("div", { class: "head" }, value.port && html("b", {}, value.port),
            html("code", {}, value.type || "type unknown")),
        html("div", { class: "code faint" }, value.name),
        value.elements && html("div", { class: "code" }, `= ${value.elements}`),
        !(value.users && value.port) && links("from", [source].filter(Boolean)),
        links("to", users.filter(Boolean), value.more_users),
        wantsElements &&
            html("div", { class: "elements", "data-value": value.value, "data-stored": value.is_stored, hidden: "" }));
}

function histogram({ histogram: bins, min, max }) {
    const tallest = Math.max(1, ...bins), step = (max - min) / bins.length;
    const bars = bins.map((size, bin) => {
        // A bin with one outlier in it must not look empty.
        const height = size && Math.max(0.035, size / tallest);
        const hint = `${count(size)} from ${brief(min + bin * step)} to ${brief(min + (bin + 1) * step)}`;
        return svg("rect", { x: bin + 0.08, y: 1 - height, width: 0.84, height }, svg("title", {}, hint));
    });
    return [
        svg("svg", { class: "histogram", viewBox: `0 0 ${bins.length} 1`, preserveAspectRatio: "none" }, bars),
        html("div", { class: "ends code" }, html("span", {}, brief(min)), html("span", {}, brief(max))),
    ];
}

function elements(summary, origin) {
    const facts = [
        summary.mean !== undefined && `mean ${brief(summary.mean)}`,
            summary.std !== undefined && `std ${brief(summary.std)}`,
        summary.zeros > 0 && plural(summary.zeros, "zero"),
    ];
    const alarms = [summary.nan > 0 && `${count(summary.nan)} NaN`,
        summary.infinite > 0 && `${count(summary.infinite)} infinite`];
    return [
        origin && html("div", { class: "faint" }, `${summary.type} ${origin}`),
        summary.histogram && summary.min < summary.max && histogram(summary),
        html("div", {}, facts.filter(Boolean).join(" · ")),
        html("b", { class: "bad" }, alarms.filter(Boolean).join(" · ")),
        summary.first && html("div", { class: "code faint" }, summary.first),
    ];
}

async function load(slots, version, areStored) {
    if (!slots.length) return;
    const values = [...new Set(slots.map(slot => Number(slot.dataset.value)))];
    for (const slot of slots) {
        fill(slot, html("span", { class: "faint" }, areStored ? "reading…" : "running…")).hidden = false;
    }
    const answer = await ask("elements",
        { version, values }).catch(failure => ({ values: [], failure: failure.message }));
    const origin = !areStored && (answer.is_made_up ? "on made-up inputs" : "on the inputs of the last run");
    for (const slot of slots) {
        const summary = answer.values.find(item => item.value === Number(slot.dataset.value));
        fill(slot,
            summary ? elements(summary, origin) : html("span", { class: "doubtful" }, answer.failure || "not reached"));
    }
}

/**
 * Fills in the elements of the values in a panel. A report holds none.
 * @param {HTMLElement} panel
 * @param {string} version
 */
export async function loadElements(panel, version) {
    if (!isLive) return;
    await Promise.all([
        load([...panel.querySelectorAll(".elements[data-stored]")], version, true),
        view.hasRun && load([...panel.querySelectorAll(".elements:not([data-stored])")], version, false),
    ]);
}
