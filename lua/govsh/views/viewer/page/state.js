// What the page is showing, and how its parts call on each other.

import { byId } from "./dom.js";

/**
 * @typedef {{node: number, op?: string, label?: string, graph?: number}} Link The way to a node.
 * @typedef {{count: number, noun: string, rows: Link[], nodes: string}} Found
 * @typedef {{node?: number, value?: number, key?: string}} Selected
 */

export const view = {
    /** @type {{title: string, current: string, versions: Object[]}} */
    log: { title: "", current: "", versions: [] },
    version: "",
    /** @type {?string} The version that it is compared with, while changes are shown. */
    against: null,
    /** @type {number|undefined} The function that is shown in place of the main graph. */
    graph: undefined,
    /** @type {?Selected} */
    selected: null,
    /** Whether a run's values are shown. */
    hasRun: false,
};

/** @param {string} name */
export function versionNamed(name) {
    return view.log.versions.find(row => row.version === name);
}

let noticeTimer = 0;

/** @param {string} text It shows for a moment. */
export function notify(text) {
    const NOTICE_MILLISECONDS = 4500;
    Object.assign(byId("notice"), { textContent: text, hidden: false });
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(() => byId("notice").toggleAttribute("hidden", true), NOTICE_MILLISECONDS);
}

let running = 0;

/** @param {function(): *} task The page is busy while it runs, and shows its failure. */
export async function perform(task) {
    document.body.setAttribute("aria-busy", ++running > 0);
    try {
        await task();
    } catch (failure) {
        notify(failure.message);
        if (!failure.isExpected) console.error(failure);
    } finally {
        document.body.setAttribute("aria-busy", --running > 0);
    }
}

/**
 * For work of which only the latest counts.
 * @returns {function(): function(): boolean} It starts a turn, and gives the test of whether that is still the latest.
 */
export function turns() {
    let latest = 0;
    return () => {
        const turn = ++latest;
        return () => turn === latest;
    };
}

const actions = new Map();

/**
 * Names what the user can do, so that a button or a key can ask for it without importing it.
 * @param {Object<string, Function>} named
 */
export function offer(named) {
    for (const [name, action] of Object.entries(named)) actions.set(name, action);
}

/** @param {string} name */
export function act(name, ...parameters) {
    return perform(() => actions.get(name)(...parameters));
}
