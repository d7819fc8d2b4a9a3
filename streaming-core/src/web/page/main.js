// Asks for the status once a second while the page is in view, and redraws what has changed.

const TONES = { keeping_up: "good", catching_up: "warn", behind: "warn", falling_behind: "bad", cut_off: "bad", stalled: "bad", peer_lost: "bad", failed: "bad" };
let latest;

// Leaves alone what is selected, so that it can be copied, and keeps what was scrolled where it is.
function show(element, content) {
  const selection = getSelection();
  const fresh = fill(element.cloneNode(false), {}, content);
  if (fresh.isEqualNode(element) || (!selection.isCollapsed && selection.containsNode(element, true))) return;
  const { scrollLeft, scrollTop } = element.querySelector(".scroll") ?? {};
  element.replaceChildren(...fresh.childNodes);
  element.querySelector(".scroll")?.scrollTo(scrollLeft, scrollTop);
}

function drawVerdict(tone, ...content) {
  const verdict = document.getElementById("verdict");
  verdict.dataset.tone = tone ?? "";
  show(verdict, content);
}

function drawPanels() {
  for (const [id, panel] of latest ? Object.entries(panels) : []) {
    const element = document.getElementById(id);
    // An empty panel is hidden, and has no width until it holds something.
    if (id === "graph" || element.parentElement.className === "charts") element.firstChild ?? element.append(" ");
    show(element, panel(latest, element.clientWidth - 32));
  }
}

async function refresh() {
  const ask = fetch("status.json", { signal: AbortSignal.timeout(5000) }).then((response) => response.json());
  const status = await ask.catch(() => undefined);
  document.body.classList.toggle("stale", !status);
  if (!status) {
    const last = latest && [` At ${clock(latest.now)} it said: `, sentence(latest.summary)];
    return drawVerdict(undefined, "The job does not answer.", last);
  }
  latest = status;
  document.title = status.job || "Streaming job";
  const isRunning = status.phase === "running";
  drawVerdict(TONES[variant(isRunning ? status.standing : status.phase)], sentence(status.summary), isRunning && status.progress > 0 && bar(status.progress));
  drawPanels();
}

async function watch() {
  try {
    if (!document.hidden || !latest) await refresh();
  } finally {
    setTimeout(watch, 1000);
  }
}

addEventListener("resize", drawPanels);
watch();
