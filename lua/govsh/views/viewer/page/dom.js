// Makes elements. Text only ever becomes a text node, so nothing in a model can become markup.

/** @typedef {Node|string|number|false|null|undefined|Array<*>} Content */

/**
 * @param {Element} element
 * @param {...Content} content It replaces what was there.
 */
export function fill(element, ...content) {
    const present = content.flat(Infinity).filter(item => item || item === 0);
    element.replaceChildren(...present.map(item => item instanceof Node ? item : String(item)));
    return element;
}

function furnish(element, attributes, content) {
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === "function") element.addEventListener(name, value);
        else if (value !== undefined && value !== null) element.setAttribute(name, value);
    }
    return content.length ? fill(element, content) : element;
}

/**
 * @param {string} tag
 * @param {Object<string, *>} attributes A function listens for the event of that name.
 * @param {...Content} content
 * @returns {HTMLElement}
 */
export function html(tag, attributes, ...content) {
    return furnish(document.createElement(tag), attributes, content);
}

/** @type {function(string, Object<string, *>, ...Content): SVGElement} */
export function svg(tag, attributes, ...content) {
    return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/** @param {string} id */
export function byId(id) {
    return document.getElementById(id);
}

/** @param {string} color */
export function swatch(color) {
    return html("span", { class: "swatch", style: `background: ${color}` });
}

/**
 * @param {Content[][]} rows
 * @returns {HTMLElement|false}
 */
export function table(rows) {
    return rows.length > 0 && html("table", {}, rows.map(row => html("tr", {}, row.map(cell => html("td", {}, cell)))));
}
