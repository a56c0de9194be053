// The graph of one version: which groups are open, and going to a node.

import { bringIntoView, camera } from "./camera.js";
import { byId, fill, html } from "./dom.js";
import { liesIn } from "./picture.js";
import { ask, has, idsOf, isLive, refusal } from "./source.js";
import { frameAround, repaint, selectedPart, show, showNothing, stage } from "./stage.js";
import { act, notify, offer, turns, versionNamed, view } from "./state.js";
import { theme } from "./theme.js";

const MOST_REVEALED = 64;

/** @type {Map<number|undefined, {open: string[], closed: string[], reveal: number[]}>} By function. */
const unfoldings = new Map();
const newTurn = turns();
let showsDetails = false;
let touched = { added: "", changed: "" };
/** Which graph the stage has, if it has one. */
let shown = null;
/** The graph as it was when something else took the stage. */
let left = null;

function unfolding() {
    if (!unfoldings.has(view.graph)) unfoldings.set(view.graph, { open: [], closed: [], reveal: [] });
    return unfoldings.get(view.graph);
}

/** Forgets what was unfolded, as for another model. */
export function resetGraph() {
    unfoldings.clear();
    Object.assign(view, { graph: undefined, selected: null });
    shown = left = null;
}

/** To be called when something else takes the stage. */
export function leaveGraph() {
    newTurn();
    if (shown) left = { graph: shown.graph, picture: stage.picture, camera: { ...camera }, selected: view.selected };
    shown = null;
}

/** Puts back the graph that was left, so that the next picture keeps its place. */
function comeBack() {
    if (left && left.graph === view.graph) {
        stage.picture = left.picture;
        Object.assign(camera, left.camera);
        view.selected = view.selected || left.selected;
        shown = { graph: left.graph };
    }
    left = null;
}

function pictureRequest(lists = unfolding()) {
    const request = { version: view.version, graph: view.graph, details: showsDetails || undefined };
    for (const [name, list] of Object.entries(lists)) request[name] = list.length ? list : undefined;
    return request;
}

function showPlace(answer) {
    const back = html("button", { click: () => act("showFunction", undefined) }, "← main graph");
    fill(byId("place"), answer.name && [back, html("b", {}, `function ${answer.name}`)],
        answer.note && html("span", { class: "faint" }, answer.note));
}

async function askPicture() {
    if (!has("picture", pictureRequest())) unfolding().open = [];
    try {
        return await ask("picture", pictureRequest());
    } catch (failure) {
        if (view.graph === undefined) throw failure;
        notify(failure.message);
        view.graph = undefined;
        return askPicture();
    }
}

/** @param {Object} [anchor] The part that should stay where it is. */
export async function drawGraph(anchor) {
    const isLatest = newTurn(), step = { version: view.version, against: versionNamed(view.version).parent };
    if (!has("picture", { version: view.version })) {
        showPlace({});
        showNothing(`This report holds the changes of ${view.version}, but not its whole graph.`);
        shown = null;
        return;
    }
    const [answer,
        ids] = await Promise.all([askPicture(), step.against && has("touched", step) && ask("touched", step)]);
    if (!isLatest()) return;
    touched = ids || { added: "", changed: "" };
    stage.canFold = frame => Boolean(frame.address) && (isLive || unfolding().open.includes(frame.address));
    showPlace(answer);
    comeBack();
    show(answer, { keepsPlace: Boolean(shown) && shown.graph === view.graph, anchor });
    shown = { graph: view.graph };
}

stage.decorators.push((picture, decorationOf) => {
    const entries = [["changed", "Δ"], ["added", "+"]].filter(([mark]) => touched[mark]);
    for (const [mark, sign] of entries) {
        for (const [box, number] of picture.tally(idsOf(touched[mark]))) {
            decorationOf(box).badges.push({ text: sign + (number > 1 || !box.node ? number : ""),
                color: theme.marks[mark] });
        }
    }
    return entries.map(([mark, sign]) => html("span", { class: mark }, `${sign} ${mark} by ${view.version}`));
});

const isWithin = (address, outer) => address === outer || address.startsWith(`${outer}/`);

async function unfold(box) {
    const lists = unfolding(), wasClosed = lists.closed.includes(box.address);
    // A report has one line of descent open at a time.
    const open = [...lists.open.filter(address => isLive || isWithin(box.address, address)), box.address];
    if (!has("picture", pictureRequest({ open }))) throw refusal("This report does not hold the inside of that box.");
    Object.assign(lists,
        { open, closed: wasClosed ? lists.closed.filter(address => address !== box.address) : lists.closed });
    await drawGraph(box);
}

async function fold(frame) {
    const lists = unfolding(), { picture } = stage;
    lists.reveal = lists.reveal.filter(node => !(picture.homeOf(node) && liesIn(picture.homeOf(node), frame)));
    lists.open = lists.open.filter(address => !isWithin(address, frame.address));
    if (isLive) lists.closed.push(frame.address);
    await drawGraph(frame);
    await act("select", { key: frame.key });
}

const hasOwnBox = node => stage.picture.byKey.has(`node ${node}`);

async function reveal(node) {
    if (isLive) {
        const lists = unfolding();
        lists.reveal = [...lists.reveal.filter(other => other !== node), node].slice(-MOST_REVEALED);
        // Which of them holds the node is known only where that is drawn.
        const home = stage.picture.homeOf(node);
        lists.closed = lists.closed.filter(address => home && !(home.address && isWithin(address, home.address)));
        await drawGraph();
        return;
    }
    for (let home = stage.picture.homeOf(node); home && home.form === "folded"; home = stage.picture.homeOf(node)) {
        const isOpen = await unfold(home).then(() => true, failure => notify(failure.message));
        if (!isOpen) return;
    }
    if (!hasOwnBox(node)) notify("The marked box stands for this node too.");
}

/** @param {import("./state.js").Link|{value: number}} link */
async function goTo(link) {
    if (view.against || link.node && link.graph !== view.graph) {
        view.graph = link.graph;
        await act("showVersion", view.version, null);
    }
    if (link.node && !hasOwnBox(link.node)) await reveal(link.node);
    const selecting = act("select", link.node ? { node: link.node } : { value: link.value });
    if (selectedPart()) bringIntoView(selectedPart());
    await selecting;
}

/** What a click on a part does. */
async function choose(part) {
    if (part.form === "arrow" || part.form === "stub") {
        const end = part.to || stage.picture.byKey.get(part.far_end);
        const target = part.to && part.to === selectedPart() ? part.from : end;
        if (!target) return;
        bringIntoView(target);
        await act("select", { node: target.node, value: target.value, key: target.key, part: target });
        return;
    }
    if (part.form === "folded" && !view.against) await unfold(part);
    await act("select", { node: part.node, value: part.value, key: part.key, part });
}

async function showFunction(graph) {
    Object.assign(view, { graph, selected: null });
    await act("showVersion", view.version, null);
}

offer({
    choose, fold, goTo, showFunction, repaint,
    enter() {
        const part = !view.against && selectedPart();
        if (part && part.callee) return showFunction(part.callee);
        return part && part.form === "folded" && choose(part);
    },
    leave() {
        const part = !view.against && selectedPart();
        const frame = part && (part.form === "frame" && stage.canFold(part) ? part : frameAround(part));
        return frame ? fold(frame) : view.graph !== undefined && showFunction(undefined);
    },
    toggleDetails() {
        showsDetails = !showsDetails;
        byId("details").setAttribute("aria-pressed", showsDetails);
        return act("showVersion", view.version, null);
    },
});
