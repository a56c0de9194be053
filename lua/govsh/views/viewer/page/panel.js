// The panel: what is selected, or else the model.

import { byId, fill, html, swatch, table } from "./dom.js";
import { liesIn } from "./picture.js";
import { ask, has, isLive } from "./source.js";
import { repaint, selectedPart, stage } from "./stage.js";
import { act, notify, offer, turns, versionNamed, view } from "./state.js";
import { KINDS, blend, theme } from "./theme.js";
import { loadElements, valueCard } from "./values.js";
import { count, plural } from "./words.js";

const newTurn = turns();
/** What `copy` copies. */
let selection = "";
/** What is shown while nothing is selected and two versions are compared. */
let comparison = [];

/** A part of the panel, unless there is nothing to put in it. */
export function section(heading, ...content) {
    const hasContent = content.flat(Infinity).some(Boolean);
    return hasContent && html("section", {}, heading && html("h2", {}, heading), content);
}

function note(text) {
    return text && html("p", { class: "faint" }, text);
}

function valueSection(heading, values, more) {
    return section(heading, values.map(valueCard), more && note(`and ${count(more)} more`));
}

function title(text, kind) {
    const copy = selection && html("button",
        { id: "copy", title: "Copy its selection for the prompt (c)", click: () => act("copy") }, "Copy");
    return html("h3", {}, copy, kind && swatch(theme.kinds[kind]), text);
}

function runButton() {
    return isLive && !view.hasRun && section("", html("button", { id: "run", click: () => act("run") }, "Show values"),
        note("Runs the model on made-up inputs. After `eval` at the prompt, its inputs are used."));
}

function annotations(list) {
    const entry = item => html("details", {}, html("summary", {}, item.name), html("code", {}, item.text));
    return section("Metadata", list.map(entry));
}

function originSection(origin) {
    const step = origin && versionNamed(origin.version);
    return origin && section("Made by", html("p", {}, html("b", {}, origin.rule)), note(origin.help),
        step && html("div", { class: "links" }, "in", html("button", {
            title: "Show that step's changes", click: () => act("showVersion", step.version, step.parent),
        }, `${step.version} ${step.label}`)));
}

function describeNode(node) {
    selection = node.selection;
    const breakable = text => text.split(/(?<=,)/).map(item => [item, html("wbr", {})]);
    const attribute = ({ name, text, is_default: isDefault }) =>
        [name, isDefault ? html("span", { class: "faint" }, `${text} (default)`) : breakable(text)];
    return [
        section("", title(node.op, node.kind), html("div", { class: "code", id: "name" }, node.label), note(node.help),
            note([node.domain, node.since && `as of opset ${node.since}`].filter(Boolean).join(", ")),
            node.callee &&
                html("button", { id: "enter", click: () => act("showFunction", node.callee) }, "Open the function")),
        originSection(node.origin),
        section("Attributes", node.attributes.length > 0 &&
            html("div", { class: "attributes" }, table(node.attributes.map(attribute)))),
        valueSection("Inputs", node.inputs, node.more_inputs),
        valueSection("Read by its subgraphs", node.captures),
        valueSection("Outputs", node.outputs, node.more_outputs),
        runButton(),
        annotations(node.annotations),
    ];
}

function describeValue(value) {
    selection = value.selection;
    return [section("", title(value.is_input ? "Input" : value.is_output ? "Output" : "Value"), valueCard(value)),
        runButton()];
}

function bars(rows) {
    const most = Math.max(...rows.map(row => row.count));
    return rows.map(({ name, kind, count: number, click }) => {
        const color = blend(theme.frame, theme.kinds[kind] || theme.rule, 0.3), share = 100 * number / most;
        const style = `background: linear-gradient(90deg, ${color} ${share}%, transparent ${share}%)`;
        return html(click ? "button" : "div", { class: "bar", style, click }, html("span", {}, name), count(number));
    });
}

function mixWithin(frame) {
    const mix = {};
    for (const box of stage.picture.boxes.filter(inner => liesIn(inner, frame))) {
        for (const [kind, number] of Object.entries(box.mix || { [box.kind]: 1 })) {
            mix[kind] = (mix[kind] || 0) + number;
        }
    }
    return mix;
}

function describeGroup(group) {
    const copy = (node, index) => html("button", { click: () => act("goTo", { node, graph: view.graph }) }, index + 1);
    const mix = group.mix || mixWithin(group), kinds = KINDS.filter(([kind]) => mix[kind]);
    return [
        section("", title(group.title), html("div", { class: "code" }, group.address),
            group.count && note(plural(group.count,
                "node") + (group.copies ? ` in each of ${count(group.copies.count)} copies` : ""))),
        group.copies && section("Copies",
            note("The first is drawn. The others are wired alike, with the same attributes and their own weights."),
            isLive && html("div", { class: "links", id: "copies" }, "Draw apart", group.copies.nodes.map(copy))),
        section("Kinds", bars(kinds.map(([kind, name]) => ({ name, kind, count: mix[kind] })))),
    ];
}

function describeStep() {
    const step = versionNamed(view.version), rules = Object.entries(step.rules).sort((a, b) => b[1] - a[1]);
    return step.parent &&
        section(`Step ${step.version}`, html("div", { class: "code" }, step.label), note(step.summary),
        step.forced && html("b", { class: "bad" }, "It failed its check, and was kept."),
        rules.length > 0 && html("details", {}, html("summary", {}, plural(rules.length, "rule")),
            table(rules.map(([rule, hits]) => [rule, `×${count(hits)}`]))));
}

function portSection(heading, ports, more) {
    const button = ({ value, name, type }) => html("button", { class: "value", click: () => act("goTo", { value }) },
        html("b", {}, name), html("div", { class: "code faint" }, type));
    return section(heading, ports.map(button), more && note(`and ${count(more)} more`));
}

function describeModel(model) {
    const opsets = model.opsets.map(({ domain, version }) => [domain ? `opset of ${domain}` : "opset", version]);
    const facts = [["nodes", count(model.nodes)], ["weights", model.weights], ...opsets,
        ["IR version", model.ir_version]];
    if (model.producer) facts.push(["made by", model.producer]);
    const callee = ({ graph, name }) => html("button", { click: () => act("showFunction", graph) }, name);
    return [
        section("", title(`Model ${view.version}`), table(facts)),
        describeStep(),
        portSection("Inputs", model.inputs, model.more_inputs),
        portSection("Outputs", model.outputs, model.more_outputs),
        section("Functions",
            model.functions.length > 0 && html("div", { class: "links" }, model.functions.map(callee))),
        section("Operators", bars(model.operators.map(row =>
            ({ ...row, name: row.op, click: () => act("searchFor", `op:${row.op}`) })))),
        annotations(model.annotations),
    ];
}

/** All that is known of a box in a report that does not hold its node. */
function describeBox(box) {
    const lines = box.tooltip || box.lines.map(line => line.text);
    return section("", title(box.title, box.kind), lines.map(line => html("div", { class: "code" }, line)));
}

async function describe(version) {
    const { node, value } = view.selected || {}, part = selectedPart();
    if (node || value) {
        const command = node ? "node" : "value", options = { version, node, value };
        const described = has(command, options) && await ask(command, options).catch(() => null);
        if (described) return () => node ? describeNode(described) : describeValue(described);
    }
    if (part) return () => part.address || part.form === "frame" ? describeGroup(part) : describeBox(part);
    // A step's verdict says nothing of any other pair.
    const isOneStep = view.against === versionNamed(view.version).parent;
    if (view.against) return () => [comparison, isOneStep && describeStep()];
    const model = has("model", { version }) && await ask("model", { version });
    return () => model ? describeModel(model) : describeStep();
}

export async function showPanel() {
    const isLatest = newTurn(), part = selectedPart(), panel = byId("panel");
    const version = view.against && part && part.panel === 0 ? view.against : view.version;
    const content = await describe(version);
    if (!isLatest()) return;
    selection = "";
    fill(panel, content());
    if (selection) await loadElements(panel, version);
}

/** @param {Array} sections */
export function showComparison(sections) {
    comparison = sections;
    return showPanel();
}

offer({
    /** @param {?import("./state.js").Selected} selected */
    select(selected) {
        view.selected = selected;
        repaint();
        byId("panel").scrollTop = 0;
        return showPanel();
    },
    run() {
        view.hasRun = true;
        return showPanel();
    },
    async copy() {
        if (!selection) return;
        const isCopied = await navigator.clipboard.writeText(selection).then(() => true, () => false);
        notify(`${isCopied ? "Copied" : "The browser would not copy"} ${selection}`);
    },
});
