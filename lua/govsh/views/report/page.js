"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const search = document.getElementById("search");
const status = document.getElementById("found");

// ---- Pan and zoom, by moving the SVG's view box ----

const wholeViews = new Map();

function setView(svg, x, y, width, height) {
    svg.setAttribute("viewBox", [x, y, width, height].join(" "));
}

function pointIn(svg, x, y) {
    return new DOMPoint(x, y).matrixTransform(svg.getScreenCTM().inverse());
}

function zoom(svg, factor, fixed) {
    const { x, y, width, height } = svg.viewBox.baseVal;
    fixed ??= { x: x + width / 2, y: y + height / 2 };
    setView(svg, fixed.x - (fixed.x - x) * factor, fixed.y - (fixed.y - y) * factor, width * factor, height * factor);
}

function centreOn(svg, box) {
    const bounds = box.getBoundingClientRect();
    const centre = pointIn(svg, bounds.x + bounds.width / 2, bounds.y + bounds.height / 2);
    const width = svg.clientWidth * 0.75, height = svg.clientHeight * 0.75;
    setView(svg, centre.x - width / 2, centre.y - height / 2, width, height);
}

function makeMovable(svg) {
    let grabbed;
    wholeViews.set(svg, svg.getAttribute("viewBox"));
    svg.addEventListener("wheel", event => {
        event.preventDefault();
        zoom(svg, Math.exp(event.deltaY / 500), pointIn(svg, event.clientX, event.clientY));
    }, { passive: false });
    svg.addEventListener("pointerdown", event => grabbed = pointIn(svg, event.clientX, event.clientY));
    svg.addEventListener("pointermove", event => {
        if (!grabbed || !event.buttons) return grabbed = null;
        const now = pointIn(svg, event.clientX, event.clientY), view = svg.viewBox.baseVal;
        setView(svg, view.x + grabbed.x - now.x, view.y + grabbed.y - now.y, view.width, view.height);
    });
}

// ---- Steps, and the pictures of one step ----

function showFigure(figure) {
    const stage = figure.parentElement;
    all("figure", stage).forEach(other => other.hidden = other !== figure);
    all("button[aria-pressed]", stage).forEach(tab => tab.ariaPressed = tab.textContent === figure.dataset.title);
}

function addTools(stage) {
    const tools = stage.appendChild(document.createElement("div")), figures = all("figure", stage);
    const add = (text, act) => tools.appendChild(Object.assign(document.createElement("button"), {
        textContent: text, onclick: act,
    }));
    const onShown = act => () => all("figure:not([hidden]) svg", stage).forEach(act);
    tools.className = "tools";
    for (const figure of figures.length > 1 ? figures : []) {
        add(figure.dataset.title, () => showFigure(figure)).ariaPressed = false;
    }
    add("+", onShown(svg => zoom(svg, 0.7)));
    add("−", onShown(svg => zoom(svg, 1 / 0.7)));
    add("Fit", onShown(svg => svg.setAttribute("viewBox", wholeViews.get(svg))));
    showFigure(figures[0]);
}

function showStep(id) {
    if (!all("section").some(section => section.id === id)) id = document.body.dataset.current;
    all("section").forEach(section => section.hidden = section.id !== id);
    all("nav a").forEach(link => link.ariaCurrent = link.hash === "#" + id ? "step" : null);
}

// ---- Search ----

let finds = [], position = -1;

function nameIn(box, wanted) {
    const names = [...box.dataset.names.split("\n"), ...all("text", box).map(text => text.textContent)];
    return names.find(name => name.toLowerCase().includes(wanted));
}

function goToFind(index) {
    const { box, name } = finds[position = (index + finds.length) % finds.length];
    location.hash = box.closest("section").id;
    showStep(box.closest("section").id);
    showFigure(box.closest("figure"));
    centreOn(box.closest("svg"), box);
    status.textContent = `${position + 1} of ${finds.length}: ${name}`;
}

function find() {
    const wanted = search.value.trim().toLowerCase();
    finds = all("[data-names]").map(box => ({ box, name: wanted && nameIn(box, wanted) })).filter(({ name }) => name);
    all(".found").forEach(element => element.classList.remove("found"));
    finds.forEach(({ box }) => box.classList.add("found"));
    all(".diff span").filter(line => wanted && line.textContent.toLowerCase().includes(wanted))
        .forEach(line => line.classList.add("found"));
    for (const link of all("nav a")) {
        const count = all(link.hash + " svg .found").length;
        if (count) link.dataset.found = count; else delete link.dataset.found;
    }
    status.textContent = wanted ? "not in any picture" : "";
    if (finds.length) goToFind(Math.max(0, finds.findIndex(({ box }) => !box.closest("section").hidden)));
}

all("svg").forEach(makeMovable);
all(".stage").forEach(addTools);
search.addEventListener("input", find);
search.addEventListener("keydown", event => {
    if (event.key === "Enter" && finds.length) goToFind(position + (event.shiftKey ? -1 : 1));
});
addEventListener("hashchange", () => showStep(location.hash.slice(1)));
showStep(location.hash.slice(1));
