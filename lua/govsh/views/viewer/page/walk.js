// Follows values by the arrow keys: up to a producer, down to a user, and sideways among the others that there were.

import { bringIntoView } from "./camera.js";
import { ask, has } from "./source.js";
import { selectedPart, stage } from "./stage.js";
import { act, offer, view } from "./state.js";

let choices = [], chosen = 0;

function neighboursInPicture(part, isUp) {
    const touching = stage.picture.arrows.filter(arrow => (isUp ? arrow.to : arrow.from) === part);
    const ends = touching.map(arrow => isUp ? arrow.from : arrow.to);
    return ends.map(end => ({ part: stage.picture.byKey.get(end.far_end) || end }));
}

async function neighboursInModel({ node, value }, isUp) {
    const described = await ask(node ? "node" : "value", { version: view.version, node, value });
    const values = !node ? [described] : isUp ? [...described.inputs, ...described.captures] : described.outputs;
    const links = values.flatMap(port => {
        const end = node && !port.is_stored && (isUp ? port.is_input : port.is_output) && { value: port.value };
        return isUp ? [port.producer || end] : [...port.users || [], end];
    }).filter(Boolean);
    // What only computes a shape has no box, and comes last.
    const isDrawn = link => !link.node || stage.picture.byKey.has(`node ${link.node}`);
    return [...links.filter(isDrawn), ...links.filter(link => !isDrawn(link))];
}

function take(index) {
    if (!choices.length) return undefined;
    chosen = (index + choices.length) % choices.length;
    const { part } = choices[chosen];
    if (!part) return act("goTo", choices[chosen]);
    bringIntoView(part);
    return act("select", { node: part.node, value: part.value, key: part.key, part });
}

async function step(isUp) {
    const { node, value } = view.selected || {}, part = selectedPart();
    if (!view.against && (node || value) && has(node ? "node" : "value", { version: view.version, node, value })) {
        choices = await neighboursInModel({ node, value }, isUp);
    } else if (part && part.form !== "frame") {
        choices = neighboursInPicture(part, isUp);
    } else {
        const below = stage.picture.boxes.filter(box => box.key && (!part || box.y > part.y));
        choices = below.sort((a, b) => a.y - b.y).slice(0, 1).map(box => ({ part: box }));
    }
    return take(0);
}

offer({ up: () => step(true), down: () => step(false), aside: direction => take(chosen + direction) });
