// Shows the season that is embedded in a report.
"use strict";

const data = JSON.parse(getElement("data").textContent);
const page = new SeasonPage(showSelection);

function showSelection() {
  const frame = data.frames[getElement("slider").value];
  page.showDay(frame, data.photos[frame.photo_day]);
  return showFigures({ "plant-plot": data.plants[page.plant] ?? null, ...frame.figures });
}

getElement("slider").max = data.frames.length - 1;
getElement("slider").value = data.fullest_frame;
page.shouldRewind = true;
page.showSeason(data.season);
showSelection().then(() => showFigures(data.season.figures));
