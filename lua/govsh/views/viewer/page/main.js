// Starts the page, chooses what it shows, and follows the shell.

import {} from "./controls.js";
import {} from "./save.js";
import {} from "./walk.js";
import { drawChanges, leaveChanges } from "./compare.js";
import { byId } from "./dom.js";
import { drawGraph, leaveGraph, resetGraph } from "./explore.js";
import { forgetNumbers, measure } from "./heat.js";
import { markVersions, showHistory } from "./history.js";
import { chooseRow } from "./list.js";
import { showPanel } from "./panel.js";
import { clearField, search, showFound } from "./search.js";
import { ask, has, isLive, listen } from "./source.js";
import { repaint } from "./stage.js";
import { offer, perform, versionNamed, view } from "./state.js";
import { switchTheme } from "./theme.js";

/** What the shell said last. */
let followed = {};

/**
 * @param {string} version
 * @param {?string} against With one, the changes since then are shown, and otherwise the graph.
 */
async function showVersion(version, against) {
    if (version !== view.version) forgetNumbers();
    Object.assign(view, { version, against: against || null });
    // A report may hold a step's changes and not its graph.
    if (!against && !has("picture", { version })) view.against = versionNamed(version).parent || null;
    markVersions();
    byId("show-graph").setAttribute("aria-selected", !view.against);
    byId("show-changes").setAttribute("aria-selected", Boolean(view.against));
    byId("show-graph").disabled = !has("picture", { version });
    byId("show-changes").disabled = view.log.versions.length < 2;
    byId("color").disabled = byId("details").disabled = Boolean(view.against);
    if (view.against) {
        leaveGraph();
        return drawChanges();
    }
    leaveChanges();
    await drawGraph();
    perform(measure);
    perform(showPanel);
    return search();
}

function toggleChanges(wanted = !view.against) {
    const { parent } = versionNamed(view.version), [first, second] = view.log.versions;
    if (!wanted || !second) return showVersion(view.version, null);
    return parent ? showVersion(view.version, parent) : showVersion(second.version, first.version);
}

function stepVersion(direction) {
    const row = view.log.versions[view.log.versions.indexOf(versionNamed(view.version)) + direction];
    return row && showVersion(row.version, view.against && row.parent);
}

function showLog(log) {
    if (JSON.stringify(log) === JSON.stringify(view.log)) return;
    view.log = log;
    byId("title").textContent = document.title = log.title;
    showHistory();
}

async function showFocus({ line, found }) {
    clearField();
    if (view.against || view.version !== view.log.current) await showVersion(view.log.current, null);
    showFound(found, line);
    perform(() => chooseRow(0));
}

async function follow() {
    const [shell, log] = await Promise.all([ask("shell"), ask("versions")]);
    const before = followed, isNewModel = shell.model !== before.model, hasMoved = log.current !== view.log.current;
    followed = shell;
    if (isNewModel) {
        resetGraph();
        Object.assign(view, { version: "", against: null, hasRun: false });
    }
    view.hasRun = view.hasRun || shell.has_run;
    showLog(log);
    const isForgotten = [view.version, view.against].some(name => name && !versionNamed(name));
    if (isNewModel || hasMoved || isForgotten) {
        await showVersion(log.current, view.against && versionNamed(log.current).parent);
    } else if (shell.runs !== before.runs) {
        perform(showPanel);
        perform(measure);
    }
    if (shell.focus && shell.focus.number !== (before.focus || {}).number) await showFocus(shell.focus);
}

async function openReport() {
    byId("details").hidden = true;
    byId("search").placeholder = "Find a name or an operator   /";
    showLog(await ask("versions"));
    await showVersion(view.log.current, null);
}

offer({
    showVersion, toggleChanges, stepVersion,
    switchTheme() {
        switchTheme();
        repaint();
        return showPanel();
    },
});

Object.assign(byId("status"), isLive ? { textContent: "live", className: "live" } : { textContent: "report" });
if (isLive) {
    listen(() => perform(follow)).then(() =>
        Object.assign(byId("status"), { textContent: "govsh has ended", className: "" }));
} else {
    perform(openReport);
}
