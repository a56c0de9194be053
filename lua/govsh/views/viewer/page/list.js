// The list beside the graph: what was found, or the changes. `n` and `p` go through it.

import { byId, fill, html } from "./dom.js";
import { offer, perform } from "./state.js";

/** @type {{content: Array, choose: function(): *, hint?: string}[]} */
let rows = [];
let current = -1;

/** @param {number} index */
export function chooseRow(index) {
    if (!rows.length) return undefined;
    current = (index + rows.length) % rows.length;
    const elements = byId("list").querySelectorAll(".row");
    elements.forEach((element, at) => element.setAttribute("aria-current", at === current));
    elements[current].scrollIntoView({ block: "nearest" });
    return rows[current].choose();
}

/**
 * @param {string} title Without one there is no list.
 * @param {typeof rows} newRows
 * @param {*} [footnote]
 */
export function showList(title, newRows, footnote) {
    rows = newRows;
    current = -1;
    byId("list-section").hidden = !title;
    byId("list-title").textContent = title;
    const row = ({ content, hint }, index) =>
        html("button", { class: "row", title: hint, click: () => perform(() => chooseRow(index)) }, content);
    fill(byId("list"), rows.map(row), footnote && html("p", { class: "faint" }, footnote));
}

offer({ next: () => chooseRow(current + 1), previous: () => chooseRow(Math.max(current, 0) - 1) });
