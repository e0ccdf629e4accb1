// Renders a view's panels and figures into the elements whose ids are their keys.
"use strict";

const getElement = (id) => document.getElementById(id);
const PLOT_SETTINGS = { displayModeBar: false, showSendToCloud: false, responsive: true };
const shownContent = new Map();

// Skipping unchanged content preserves button state and scroll positions.
function updateContentCache(id, content) {
  const changed = shownContent.get(id) !== content;
  shownContent.set(id, content);
  return changed;
}

function showPanels(panels) {
  for (const [id, html] of Object.entries(panels)) {
    if (updateContentCache(id, html)) getElement(id).innerHTML = html;
  }
}

async function showFigures(figures) {
  for (const [id, figure] of Object.entries(figures)) {
    const json = JSON.stringify(figure);
    if (!updateContentCache(id, json)) continue;
    getElement(id).hidden = !figure;
    // Plotly mutates its argument, so pass a copy.
    if (figure) await Plotly.react(id, { ...JSON.parse(json), config: PLOT_SETTINGS });
    // Yield to the event loop between plots, so that an emergency stop click is handled.
    await new Promise((resolve) => setTimeout(resolve));
  }
}
