// Polls a running node graph and sends it commands.
//
// A browser opens at most six connections per server. A page has at most one poll, one refresh, one
// photo or table and one command in flight, so a connection is always free for the emergency stop.
"use strict";

const POLL_MS = 1000;
// Longer than the closing server waits for another request.
const CLOSED_POLL_MS = 10000;
const SLOW_REQUEST_TIMEOUT_MS = 120000;
const REQUEST_TIMEOUT_MS = 15000;
const REPLY_DISPLAY_MS = 6000;
const RUN_ID = document.querySelector("meta[name=run-id]").content;
const STOP_FAILED_MESSAGE = "The stop was NOT delivered. If the machine is moving, cut its power.";

let commandInFlight = false;
let isClosed = false;
let isStopUnconfirmed = false;
let replyTimer;
let afterCommand = () => {};

async function getJson(path, timeout_ms = REQUEST_TIMEOUT_MS) {
  const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(timeout_ms) });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.json();
}

// An error message stays visible until it is clicked, or until the next command.
function showReply({ success, message }) {
  clearTimeout(replyTimer);
  isStopUnconfirmed = false;
  getElement("reply").textContent = message;
  getElement("reply").classList.toggle("bad", !success);
  if (success)
    replyTimer = setTimeout(() => (getElement("reply").textContent = ""), REPLY_DISPLAY_MS);
}

async function postCommand(name, body, failureMessage) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json", "Run-Id": RUN_ID },
    body: JSON.stringify(body),
    priority: "high",
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  };
  const reply = await fetch(`api/${name}`, request)
    .then((response) => response.json())
    .catch(() => ({ success: false, message: failureMessage }));
  showReply(reply);
  isStopUnconfirmed = name === "stop" && !reply.success;
  afterCommand();
}

async function sendCommand(name, body) {
  if (commandInFlight)
    return showReply({ success: true, message: "Still busy with the last order." });
  commandInFlight = true;
  showReply({ success: true, message: "Sending…" });
  await postCommand(name, body, "No answer. Check what happened before you try again.");
  commandInFlight = false;
}

function showOffline(isOffline) {
  getElement("offline").hidden = !isOffline;
  document.body.classList.toggle("offline", isOffline);
}

// Keeps a copy of the report in the browser, because the server is about to exit.
async function preloadReport() {
  const link = document.querySelector("#report a");
  const response = await fetch(link.href).catch(() => null);
  if (response?.ok) link.href = URL.createObjectURL(await response.blob());
  else link.remove();
}

// Prevents concurrent runs of `task`; calls made during a run are coalesced into one more run.
function serializeCalls(task) {
  let currentRun = Promise.resolve();
  let nextRun = null;
  return () => {
    nextRun ??= currentRun.then(() => {
      nextRun = null;
      currentRun = task().catch((error) => {
        console.error(error);
        showOffline(!isClosed);
      });
      return currentRun;
    });
    return nextRun;
  };
}

// Calls `onUpdate` with the graph's state every POLL_MS while the page is visible.
function startPolling(onUpdate) {
  let polledAt_ms = 0;
  const loadState = async () => {
    polledAt_ms = performance.now();
    const live = await getJson("live");
    if (live.run_id !== RUN_ID || (isClosed && !live.is_closing)) return location.reload();
    isClosed = live.is_closing;
    showOffline(false);
    document.body.classList.toggle("ended", live.has_ended);
    document.body.classList.toggle("closed", isClosed);
    if (isStopUnconfirmed && live.is_stop_confirmed)
      showReply({ success: true, message: "The stop is now confirmed." });
    showPanels(live.panels);
    onUpdate(live);
  };
  const pollState = serializeCalls(async () => {
    const wasClosed = isClosed;
    if (document.hidden || (wasClosed && performance.now() - polledAt_ms < CLOSED_POLL_MS)) return;
    await loadState();
    if (isClosed && !wasClosed) {
      await preloadReport();
      // Writing a survey's report also fits its final map.
      await loadState();
    }
  });
  afterCommand = document.onvisibilitychange = pollState;
  setInterval(pollState, POLL_MS);
  pollState();
}

getElement("reply").onclick = () => (getElement("reply").textContent = "");

getElement("stop")?.addEventListener("click", () => {
  postCommand("stop", {}, STOP_FAILED_MESSAGE);
  showReply({ success: false, message: "Stopping…" });
});

document.addEventListener("click", (event) => {
  // The second half of a double click would dispense twice, or approve the next cut in the list.
  if (event.detail > 1 && event.target.matches("[data-command], form button")) {
    return event.preventDefault();
  }
  const { command: name, body } = event.target.dataset ?? {};
  if (name) sendCommand(name, JSON.parse(body));
});
