// The bed from above, its day slider and the selected plant.
"use strict";

const FRAME_MS = 160;
const LABEL_RADIUS_PX = 10;
const MAX_LABELLED_PLANTS = 80;

function createSvgElement(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

class SeasonPage {
  plant = 0;
  playing = false;
  // A report opens on its fullest day, from which the first playback must not start.
  shouldRewind = false;
  // Overlays for today's pending cuts and suggested sowings.
  cutPaths_cm = [];
  sowings_cm = [];

  // `onSelectionChange` renders the selected day and plant.
  constructor(onSelectionChange) {
    this.onSelectionChange = onSelectionChange;
    getElement("slider").oninput = () => {
      this.playing = this.shouldRewind = false;
      onSelectionChange();
    };
    getElement("play").onclick = () =>
      this.playing ? (this.playing = false) : this.startPlayback();
    getElement("layers").onchange = window.onresize = () => this.drawBed();
    getElement("plant").onchange = (event) => this.selectPlant(event.target.value);
    getElement("bed").onclick = (event) =>
      this.day && this.selectPlant(this.findNearestPlant(event));
    document.addEventListener("click", (event) => {
      if (event.target.dataset?.plant) this.selectPlant(event.target.dataset.plant);
    });
  }

  showSeason(season) {
    this.season = season;
    const [width, length] = season.size_cm;
    getElement("bed").setAttribute("viewBox", `0 0 ${width} ${length}`);
    getElement("bed").style.setProperty("--aspect", width / length);
    const list = getElement("plant");
    const added = season.plants.label.slice(list.length);
    for (const label of added) list.add(new Option(label, list.length));
    showPanels(season.panels);
  }

  showDay(day, photo) {
    this.day = day;
    getElement("day-title").textContent = day.title;
    getElement("photo").style.display = photo ? "" : "none";
    if (photo && updateContentCache("photo", photo))
      getElement("photo").setAttribute("href", photo);
    showPanels(day.panels);
    this.drawBed();
  }

  selectPlant(plant) {
    getElement("plant").value = this.plant = Number(plant);
    this.drawBed();
    this.onSelectionChange();
  }

  async startPlayback() {
    const slider = getElement("slider");
    const isAtEnd = () => slider.value === slider.max;
    if (isAtEnd() || this.shouldRewind) slider.value = slider.min;
    this.shouldRewind = false;
    this.playing = true;
    getElement("play").textContent = "Hold";
    while (this.playing && !isAtEnd()) {
      slider.stepUp();
      await Promise.all([
        this.onSelectionChange(),
        new Promise((resolve) => setTimeout(resolve, FRAME_MS)),
      ]);
    }
    this.playing = false;
    getElement("play").textContent = "Play";
  }

  findNearestPlant(event) {
    const toBed = getElement("bed").getScreenCTM().inverse();
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(toBed);
    const { x_cm, y_cm } = this.season.plants;
    const length = this.season.size_cm[1];
    const distances = x_cm.map((x, i) => Math.hypot(x - point.x, length - y_cm[i] - point.y));
    const absent = new Set(this.day.absent_plants);
    const present = [...x_cm.keys()].filter((i) => !absent.has(i));
    present.sort((first, second) => distances[first] - distances[second]);
    // Prefer a plant whose leaves are under the point, or whose label is.
    const labelRadius_cm = LABEL_RADIUS_PX * toBed.a;
    const getRadius_cm = (i) => Math.max(this.day.plants?.radius_cm[i] ?? 0, labelRadius_cm);
    return present.find((i) => distances[i] <= getRadius_cm(i)) ?? present[0] ?? this.plant;
  }

  drawBed() {
    const width_px = getElement("bed").getBoundingClientRect().width;
    if (!this.day || !width_px) return;
    const layer = document.querySelector("#layers :checked").value;
    const pixel_cm = this.season.size_cm[0] / width_px;
    getElement("marks").setAttribute("font-size", 12 * pixel_cm);
    getElement("marks").replaceChildren(
      ...(layer === "photo" ? [] : this.createMarks(layer, pixel_cm)),
    );
    getElement("photo-note").textContent = this.formatPhotoNote(layer);
    getElement("plant-facts").textContent = this.formatPlantSummary();
  }

  createMarks(layer, pixel_cm) {
    const { plants, size_cm } = this.season;
    const estimates = this.day.plants;
    const createCircle = (x, y, r, attributes) =>
      createSvgElement("circle", { cx: x, cy: size_cm[1] - y, r, ...attributes });
    const labelled = plants.label.length <= MAX_LABELLED_PLANTS;
    const flagged = new Set(estimates?.flagged);
    const absent = new Set(this.day.absent_plants);
    const rings = this.day.weeds_cm.map(([x, y, r]) => createCircle(x, y, r, { class: "weed" }));
    const labels = [];
    (estimates?.radius_cm ?? plants.label.map(() => 0)).forEach((radius, i) => {
      if (absent.has(i) && i !== this.plant) return;
      const [x, y, moisture] = [plants.x_cm[i], plants.y_cm[i], estimates?.moisture[i]];
      const attributes = { stroke: plants.colour[i] };
      if (flagged.has(i)) attributes.class = "flagged";
      if (i === this.plant) attributes.class = "selected";
      let [r, label] = [Math.max(radius, (labelled ? LABEL_RADIUS_PX : 1.5) * pixel_cm), i + 1];
      if (layer === "moisture" && moisture != null) {
        [r, label] = [(labelled ? 18 : 4) * pixel_cm, `${Math.round(moisture)}%`];
        attributes.style = `fill: ${this.getMoistureColor(moisture)}`;
        attributes.stroke = "#0006";
      }
      rings.push(createCircle(x, y, r, attributes));
      if (labelled) labels.push(createSvgElement("text", { x, y: size_cm[1] - y }, label));
    });
    for (const [x0, y0, x1, y1] of this.cutPaths_cm) {
      const d = `M${x0} ${size_cm[1] - y0}L${x1} ${size_cm[1] - y1}`;
      rings.push(createSvgElement("path", { d, class: "blade" }));
    }
    this.sowings_cm.forEach(([x, y], i) => {
      rings.push(createCircle(x, y, 11 * pixel_cm, { class: "sowing" }));
      labels.push(createSvgElement("text", { x, y: size_cm[1] - y }, "ABC"[i]));
    });
    return [...rings, ...labels];
  }

  getMoistureColor(moisture) {
    const [dry, wet] = this.season.moisture_range;
    const wetness = Math.min(Math.max((moisture - dry) / (wet - dry), 0), 1);
    return `color-mix(in oklab, #1272e0 ${100 * wetness}%, #f09a1e)`;
  }

  formatPhotoNote(layer) {
    const { day, photo_day, plants, weeds_cm } = this.day;
    const [dry, wet] = this.season.moisture_range;
    const notes = [
      photo_day === null ? "There is no photo." : "",
      photo_day !== null && photo_day < day ? `The photo is from day ${photo_day}.` : "",
      layer === "moisture"
        ? `Water in the soil: orange is dry (${dry}%), blue is full (${wet}%).`
        : "Tap a plant to see its history.",
      plants?.flagged.length ? "Red dashes mark plants to look at." : "",
      weeds_cm.length ? "Yellow dots mark weeds." : "",
    ];
    return notes.join(" ");
  }

  formatPlantSummary() {
    const estimates = this.day.plants;
    const i = this.plant;
    if (estimates?.condition[i] === undefined) return `No estimate for day ${this.day.day}.`;
    const parts = [estimates.condition[i]];
    if (estimates.radius_cm[i]) parts.push(`radius ${Math.round(estimates.radius_cm[i])} cm`);
    if (estimates.moisture[i] !== null) {
      const probeNote = estimates.unprobed.includes(i) ? " (no probe near)" : "";
      parts.push(`soil moisture ${Math.round(estimates.moisture[i])}%${probeNote}`);
    }
    return `Day ${this.day.day}: ${parts.join(", ")}.`;
  }
}
