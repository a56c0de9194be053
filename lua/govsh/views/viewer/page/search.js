// Lists and marks nodes: those of the search field, or those last named at the prompt.

import { byId, html } from "./dom.js";
import { chooseRow, showList } from "./list.js";
import { ask, idsOf, isLive, refusal } from "./source.js";
import { repaint, stage } from "./stage.js";
import { act, offer, perform, turns, view } from "./state.js";
import { theme } from "./theme.js";
import { count, plural } from "./words.js";

const PAUSE_MILLISECONDS = 150, MOST_ROWS = 200;
const NOT_STORED = "A report finds nodes by name or operator. Values, selections and patterns need `view` in govsh.";
const SOME_NAMES = "The report holds only some of this version's names.";

const field = byId("search"), newTurn = turns();
let marked = [], timer = 0, searched = "";

stage.decorators.push((picture, decorationOf) => {
    for (const [box, number] of picture.tally(marked)) {
        decorationOf(box).ring = theme.marks.highlighted;
        if (number > 1 || !box.node) {
            decorationOf(box).badges.push({ text: `★${number}`, color: theme.marks.highlighted });
        }
    }
});

/**
 * @param {import("./state.js").Found} found
 * @param {string} [line] The command that named them.
 */
export function showFound(found, line) {
    const rows = found.rows.map(link => ({
        content: [html("b", {}, link.op), html("small", { class: "name" }, html("bdi", {}, link.label))],
        hint: link.label, choose: () => act("goTo", link),
    }));
    const more = found.count > rows.length && `and ${count(found.count - rows.length)} more, which are marked too`;
    showList(plural(found.count, found.noun) + (line ? `: ${line}` : ""), rows, more || found.note);
    marked = idsOf(found.nodes);
    repaint();
}

/** A report knows names, globs and op:NAME, and no more of the language. */
async function searchStored(text) {
    const { names, is_whole: isWhole } = await ask("names", { version: view.version });
    const byOperator = text.startsWith("op:"), wanted = text.slice(byOperator ? 3 : 0).toLowerCase();
    const pieces = wanted.split("*");
    const holds = name => pieces.reduce((from, piece) => {
        const at = from < 0 ? -1 : name.toLowerCase().indexOf(piece, from);
        return at < 0 ? -1 : at + piece.length;
    }, 0) >= 0;
    // Only an operator has its domain before a dot: `fc.add` is a name.
    const operator = byOperator ? wanted.split(".").pop() : wanted;
    const exact = names.filter(([, op]) => op.toLowerCase() === operator);
    const matches = ([, op, label]) => byOperator ? pieces.length > 1 && holds(op) : holds(op) || holds(label);
    const hits = exact.length ? exact : names.filter(matches);
    if (!hits.length) throw refusal(NOT_STORED + (isWhole ? "" : ` ${SOME_NAMES}`));
    return {
        count: hits.length, noun: "node", nodes: hits.map(([node]) => node).join(),
        rows: hits.slice(0, MOST_ROWS).map(([node, op, label, graph]) => ({ node, op, label, graph })),
        note: !isWhole && SOME_NAMES,
    };
}

/** Searches the version that is shown for what the field has. */
export async function search() {
    const isLatest = newTurn(), text = field.value.trim();
    clearTimeout(timer);
    searched = text;
    try {
        const found = text && await (isLive ? ask("search", { version: view.version, text }) : searchStored(text));
        if (!isLatest() || view.against) return;
        if (found) return showFound(found);
        showList("", []);
    } catch (failure) {
        if (!isLatest()) return;
        showList("Not found", [], html("span", { class: "code" }, failure.message));
    }
    marked = [];
    repaint();
}

export function clearField() {
    field.value = searched = "";
    newTurn();
}

function searchInGraph() {
    return view.against ? act("showVersion", view.version, null) : search();
}

field.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => perform(searchInGraph), PAUSE_MILLISECONDS);
});

field.addEventListener("keydown", event => {
    if (event.key === "Escape") field.blur();
    if (event.key !== "Enter") return;
    field.blur();
    perform(async () => {
        if (searched !== field.value.trim() || !marked.length) await searchInGraph();
        await chooseRow(0);
    });
});

offer({
    searchFor(text) {
        field.value = text;
        return searchInGraph();
    },
    focusSearch: () => field.select(),
});
