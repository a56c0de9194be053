// Saves the picture that is shown, whole, with its legend.

import { byId, html, svg } from "./dom.js";
import { stage } from "./stage.js";
import { offer, view } from "./state.js";
import { theme } from "./theme.js";

const MARGIN = 20, LINE_HEIGHT = 16, PIXELS_A_POINT = 2, MOST_PIXELS_A_SIDE = 16000, MOST_PIXELS = 64e6;

function legendLines(top) {
    const entries = [...byId("legend").children].filter(entry => entry.tagName !== "BUTTON");
    return entries.map((entry, index) => {
        const color = entry.querySelector(".swatch"), y = top + index * LINE_HEIGHT;
        return svg("g", { "font-family": "Helvetica, Arial, sans-serif", "font-size": 11 },
            color && svg("rect", { y, width: 9, height: 9, rx: 3, fill: color.style.backgroundColor }),
            svg("text", { x: color ? 14 : 0, y: y + 9, fill: theme.faint }, entry.textContent));
    });
}

function standalone() {
    const legend = legendLines(stage.picture.height + MARGIN);
    const width = Math.max(stage.picture.width, ...legend.map(line => line.textContent.length * 6)) + 2 * MARGIN;
    const height = stage.picture.height + legend.length * LINE_HEIGHT + 3 * MARGIN;
    const whole = svg("svg", { width, height, viewBox: `${-MARGIN} ${-MARGIN} ${width} ${height}` },
        svg("rect", { x: -MARGIN, y: -MARGIN, width, height, fill: theme.paper }),
        [...byId("world").children].map(part => part.cloneNode(true)), legend);
    for (const hint of whole.querySelectorAll("title")) hint.remove();
    return { text: new XMLSerializer().serializeToString(whole), width, height };
}

function download(blob, ending) {
    const stem = view.log.title.replace(/\.onnx\w*$/, "").replace(/[^\w.-]+/g, "-");
    const href = URL.createObjectURL(blob);
    html("a", { href, download: `${stem}${view.against || ""}${view.version}.${ending}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
}

offer({
    saveSvg: () => download(new Blob([standalone().text], { type: "image/svg+xml" }), "svg"),
    async savePng() {
        const { text, width, height } = standalone();
        const scale = Math.min(PIXELS_A_POINT, MOST_PIXELS_A_SIDE / Math.max(width, height),
            Math.sqrt(MOST_PIXELS / width / height));
        const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
        const canvas = html("canvas", { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
        await image.decode();
        canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
        download(await new Promise(resolve => canvas.toBlob(resolve)), "png");
    },
});
