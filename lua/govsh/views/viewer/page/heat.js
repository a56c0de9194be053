// Colours the boxes by a number that govsh measures for each node.

import { byId, html, swatch } from "./dom.js";
import { ask, has } from "./source.js";
import { repaint, stage } from "./stage.js";
import { act, perform, turns, view } from "./state.js";
import { heatColor, theme } from "./theme.js";
import { SPELLINGS } from "./words.js";

const STEPS = [0, 0.25, 0.5, 0.75, 1];

const menu = byId("color"), newTurn = turns();
/** @type {?{amounts: number[][], summary: string, spell: Function, adds_up?: boolean, decades?: number[]}} */
let numbers = null;

/** Sums go by their square root, so that what is a tenth of the largest can still be seen. */
function scaleOf(largest) {
    if (!numbers.decades) {
        return { heatOf: amount => Math.sqrt(amount / largest) || 0, amountOf: heat => largest * heat ** 2 };
    }
    const [low, high] = numbers.decades;
    return {
        heatOf: amount => Math.max(0, Math.min(1, (Math.log10(amount) - low) / (high - low))),
        amountOf: heat => 10 ** (low + heat * (high - low)),
    };
}

function amountsByBox(picture) {
    const found = new Map();
    for (const [node, amount] of numbers.amounts) {
        const box = picture.homeOf(node), known = found.get(box) || 0;
        if (box) found.set(box, numbers.adds_up ? known + amount : Math.max(known, amount));
    }
    return found;
}

stage.decorators.push((picture, decorationOf) => {
    if (!numbers) return false;
    const found = amountsByBox(picture), { heatOf, amountOf } = scaleOf(Math.max(0, ...found.values()));
    const total = numbers.amounts.reduce((sum, [, amount]) => sum + amount, 0);
    for (const box of picture.boxes) decorationOf(box).isPlain = true;
    for (const [box, amount] of found) {
        const share = numbers.adds_up && amount >= total / 200 && total > 0 ? ` · ${Math.round(100 * amount / total)}%`
            : "";
        decorationOf(box).fill = heatColor(heatOf(amount));
        decorationOf(box).badges.push({ text: numbers.spell(amount) + share, color: theme.ink });
    }
    const { culprit } = numbers;
    const elsewhere = numbers.adds_up ? total - [...found.values()].reduce((sum, amount) => sum + amount, 0) : 0;
    return [
        html("b", {}, numbers.summary + (numbers.adds_up ? "; a box has the sum of all its copies" : "")),
        elsewhere > total / 200 && html("b", {}, `${numbers.spell(elsewhere)} of it outside this graph`),
        culprit && html("button", { title: culprit.label, click: () => act("goTo", culprit) }, `★ ${culprit.op}`),
        STEPS.map(heat => html("span", {}, swatch(heatColor(heat)), numbers.spell(amountOf(heat)))),
    ];
});

/** Numbers of another version must not stay on the stage while the new ones are measured. */
export function forgetNumbers() {
    newTurn();
    numbers = null;
}

/** Measures the version that is shown, by what the menu says. */
export async function measure() {
    const isLatest = newTurn(), color = menu.value;
    for (const option of menu.options) {
        option.disabled = option.value && !has("numbers", { version: view.version, color: option.value });
    }
    if (!color && !numbers) return;
    try {
        const answer = color && await ask("numbers", { version: view.version, color });
        if (!isLatest()) return;
        const amounts = answer && answer.amounts ? answer.amounts.split(",").map(pair => pair.split(":").map(Number))
            : [];
        numbers = answer ? { ...answer, amounts, spell: SPELLINGS[color] } : null;
    } catch (failure) {
        if (!isLatest()) return;
        menu.value = "";
        numbers = null;
        throw failure;
    } finally {
        if (isLatest()) repaint();
    }
}

menu.addEventListener("change", () => {
    menu.blur();
    perform(measure);
});
