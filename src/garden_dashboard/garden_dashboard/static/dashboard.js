// A season's dashboard. It tracks the latest day until the slider is moved back.
"use strict";

let live = null;
let shownVersion = null;

const refreshView = serializeCalls(async () => {
  const { version } = live;
  const season = version === shownVersion ? null : await getJson("season");
  if (season) page.showSeason(season);
  const day = await getJson(`day?day=${getElement("slider").value}&plant=${page.plant}`);
  const isLatest = day.day === live.days[1];
  getElement("latest").disabled = isLatest;
  if (getElement("plant-actions")) {
    getElement("plant-actions").disabled = !isLatest;
    getElement("earlier-day").hidden = isLatest;
  }
  page.cutPaths_cm = (isLatest && live.cut_paths_cm) || [];
  page.sowings_cm = (isLatest && live.sowings_cm) || [];
  page.showDay(day, day.photo_day === null ? null : `photo?day=${day.photo_day}`);
  await showFigures({ ...day.figures, ...season?.figures });
  shownVersion = version;
});
const page = new SeasonPage(refreshView);

startPolling((update) => {
  const slider = getElement("slider");
  const tracksLatest = slider.value === slider.max;
  [slider.min, slider.max] = update.days;
  if (tracksLatest) slider.value = slider.max;
  live = update;
  // These need the server to load another day or plant.
  for (const id of ["play", "slider", "latest", "plant"]) getElement(id).inert = live.is_closing;
  getElement("bed").style.pointerEvents = live.is_closing ? "none" : "";
  if (live.is_closing) slider.value = slider.max;
  const marks = JSON.stringify([live.cut_paths_cm, live.sowings_cm]);
  if (updateContentCache("marks", marks) || live.version !== shownVersion) refreshView();
});

getElement("latest").onclick = () => {
  getElement("slider").value = getElement("slider").max;
  getElement("slider").oninput();
};

getElement("water")?.addEventListener("submit", (event) => {
  event.preventDefault();
  sendCommand("water", { plant: page.plant, dose_ml: getElement("dose").valueAsNumber });
});

getElement("add-plant")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const [x_m, y_m] = ["x-cm", "y-cm"].map((id) => getElement(id).valueAsNumber / 100);
  sendCommand("sow", { species: getElement("species").value, x_m, y_m });
});
