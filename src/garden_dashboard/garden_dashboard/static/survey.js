// A survey's dashboard. The route changes with every step, the maps only after each leg.
"use strict";

const plots = JSON.parse(getElement("plots").textContent);
const collator = new Intl.Collator("en", { numeric: true });
const SEARCH_MARKER = { symbol: "diamond", size: 13, color: "#ff00d4" };

let live = null;
let maps = null;
let sortOrder = null;

const getQuery = () => getElement("search").value.trim().toLowerCase();

function findMatchingPlots() {
  const query = getQuery();
  const isMatch = (text) => text.toLowerCase().includes(query);
  return [...plots.id.keys()].filter((i) => query && [plots.id[i], plots.genotype[i]].some(isMatch));
}

function showMaps() {
  const matches = findMatchingPlots();
  getElement("matches").textContent =
    getQuery() && `Plots marked on the map: ${matches.length.toLocaleString("en")}`;
  const markers = {
    type: "scatter",
    mode: "markers",
    name: "search result",
    hoverinfo: "skip",
    x: matches.map((i) => plots.x[i]),
    y: matches.map((i) => plots.y[i]),
    marker: SEARCH_MARKER,
  };
  // A legend anchored to the plot area overlaps the map after an orientation change.
  maps.map.layout.legend = { orientation: "h", yref: "container", y: 1, yanchor: "top" };
  return showFigures({
    "map-plot": { ...maps.map, data: [maps.map.data[0], ...live.route, markers] },
    "uncertainty-plot": maps.uncertainty,
  });
}

function filterAndSortGenotypes() {
  const table = document.querySelector("#genotypes table");
  if (!table) return;
  const genotypes = new Set(findMatchingPlots().map((i) => plots.genotype[i]));
  const rows = [...table.tBodies[0].rows];
  const isFiltered = getQuery() !== "";
  for (const row of rows) row.hidden = isFiltered && !genotypes.has(row.cells[0].dataset.key);
  if (!sortOrder) return;
  const { column, sign } = sortOrder;
  for (const header of table.tHead.rows[0].cells)
    header.ariaSort = header.cellIndex !== column ? null : sign > 0 ? "ascending" : "descending";
  rows.sort((...pair) => {
    const [first, second] = pair.map((row) => row.cells[column].dataset.key);
    return sign * (first - second || collator.compare(first, second));
  });
  table.tBodies[0].append(...rows);
}

// Separate from the maps, because the server fits the model again for this table.
const refreshGenotypes = serializeCalls(async () => {
  showPanels(await getJson("genotypes", SLOW_REQUEST_TIMEOUT_MS));
  filterAndSortGenotypes();
});

const refreshView = serializeCalls(async () => {
  const version = live.map_version;
  if (maps?.version !== version) {
    maps = { ...(await getJson("maps")), version };
    refreshGenotypes();
  }
  await showMaps();
});

startPolling((update) => {
  live = update;
  refreshView();
});

getElement("search").oninput = () => {
  filterAndSortGenotypes();
  if (maps) showMaps();
};

getElement("genotypes").onclick = (event) => {
  const column = event.target.closest("th")?.cellIndex;
  if (column === undefined) return;
  sortOrder = { column, sign: sortOrder?.column === column ? -sortOrder.sign : 1 };
  filterAndSortGenotypes();
};
