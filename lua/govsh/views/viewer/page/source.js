// Where answers come from: from govsh, by the protocol of --serve, or from those that a report has stored.

import { byId } from "./dom.js";

function keyOf(command, options) {
    return command + JSON.stringify(options, Object.keys(options).sort());
}

/** A result stays text until it is asked for, so that a large report opens at once. */
const stored = new Map(byId("answers").textContent.split("\n").filter(Boolean).map(line => {
    const [command, options, result] = line.split("\t");
    return [keyOf(command, JSON.parse(options)), result];
}));

export const isLive = stored.size === 0;

/** @param {string} message */
export function refusal(message) {
    return Object.assign(new Error(message), { isExpected: true });
}

/**
 * Whether there is an answer to be had.
 * @param {string} command
 * @param {Object} options
 */
export function has(command, options) {
    return isLive || stored.has(keyOf(command, options));
}

async function askShell(command, options) {
    const response = await fetch("ask", { method: "POST", body: JSON.stringify({ command, options }) })
        .catch(() => Promise.reject(refusal("govsh has ended.")));
    const text = await response.text();
    if (!response.ok) throw refusal(text);
    const reply = JSON.parse(text.trimEnd().split("\n").pop());
    if (reply.error) throw refusal(reply.error.message);
    return reply.result;
}

/**
 * @param {string} command One of views/viewer/questions.lua.
 * @param {Object} [options]
 * @returns {Promise<Object>}
 */
export async function ask(command, options = {}) {
    if (isLive) return askShell(command, options);
    if (!has(command, options)) throw refusal("This report does not hold that; `view` in govsh shows everything.");
    return JSON.parse(stored.get(keyOf(command, options)));
}

/**
 * Calls `follow` after each command of the shell, until that ends.
 * @param {function(): Promise} follow
 */
export async function listen(follow) {
    for (let seen = "0"; ;) {
        const news = await fetch(`news?seen=${seen}`).then(reply => reply.ok && reply.text()).catch(() => false);
        if (!news) return;
        if (news !== seen) await follow();
        seen = news;
    }
}

/** @param {string} ids With commas. */
export function idsOf(ids) {
    return ids ? ids.split(",").map(Number) : [];
}
