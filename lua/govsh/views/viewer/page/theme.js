// The colours, which are those of gov.look.

import { byId } from "./dom.js";

const setup = JSON.parse(byId("setup").textContent);

/** @type {string[][]} Each kind of operator, with what the legend calls it. */
export const KINDS = setup.kinds;

/** The theme in use; see Theme in views/picture/look.lua. */
export const theme = {};

function channels(color) {
    return [1, 3, 5].map(at => parseInt(color.slice(at, at + 2), 16));
}

/**
 * @param {string} from As #rrggbb.
 * @param {string} to
 * @param {number} share Of `to`.
 */
export function blend(from, to, share) {
    const target = channels(to);
    const mixed = channels(from).map((channel, index) => Math.round(channel + (target[index] - channel) * share));
    return `#${mixed.map(channel => channel.toString(16).padStart(2, "0")).join("")}`;
}

/** @param {string} color */
export function isBright(color) {
    const [red, green, blue] = channels(color);
    return 0.3 * red + 0.59 * green + 0.11 * blue > 135;
}

/** @param {number} heat From 0 to 1. */
export function heatColor(heat) {
    const position = heat * (theme.heat.length - 1);
    const lower = Math.min(Math.floor(position), theme.heat.length - 2);
    return blend(theme.heat[lower], theme.heat[lower + 1], position - lower);
}

function use(name) {
    Object.assign(theme, setup.themes[name]);
    theme.accent = theme.kinds.linear;
    const { paper, ink, faint, arrow, rule, frame, accent } = theme;
    const colors = {
        paper, ink, faint, arrow, rule, frame, accent, ...theme.marks, good: theme.kinds.normalization,
        line: blend(frame, rule, 0.6), hover: blend(frame, ink, 0.06), chosen: blend(frame, accent, 0.16),
    };
    const style = document.documentElement.style;
    for (const [key, color] of Object.entries(colors)) style.setProperty(`--${key}`, color);
    style.colorScheme = isBright(paper) ? "light" : "dark";
}

export function switchTheme() {
    use(isBright(theme.paper) ? "dark" : "light");
}

use(setup.theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
