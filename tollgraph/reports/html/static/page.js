const main = document.querySelector("main");
const views = [
  [...main.children],
  ...[...document.querySelectorAll("template")].map((view) => [...view.content.children]),
];
const classes = document.querySelector("#class");
const prepared = new Set();
// A notebook's frame has no address of its own: a link to a section would load the notebook.
const hasAddress = location.protocol !== "about:";
let shownView = null;
const all = (selector) => [...main.querySelectorAll(selector)];

function showOnly(selector, index) {
  for (const [place, element] of all(selector).entries()) element.hidden = place !== index;
}

function selectEdge(index) {
  main.querySelector("#edge").selectedIndex = index;
  showOnly(".edge", index);
  for (const arrow of all("[data-edge]")) {
    const selected = Number(arrow.dataset.edge) === index;
    arrow.classList.toggle("selected", selected);
    if (arrow.hasAttribute("role")) arrow.setAttribute("aria-pressed", selected);
  }
}

function scrollToSelectedEdge() {
  const frame = main.querySelector(".graph").parentElement;
  const label = frame.querySelector(".selected rect")?.getBoundingClientRect();
  if (!label) return;
  frame.scrollLeft += label.left - frame.getBoundingClientRect().left - (frame.clientWidth - label.width) / 2;
}

function openEdge(arrow) {
  selectEdge(Number(arrow.dataset.edge));
  for (const part of [".facts", "h3"]) {
    main.querySelector(`.edge:not([hidden]) ${part}`).scrollIntoView({ block: "nearest" });
  }
}

function prepareGraph() {
  const graph = main.querySelector(".graph");
  if (!graph) return;
  const [zoom, frame] = [main.querySelector(".zoom"), graph.parentElement];
  const readableWidth = Math.round(0.9 * graph.viewBox.baseVal.width);
  graph.style.setProperty("--width", `${graph.viewBox.baseVal.width}px`);
  graph.style.setProperty("--readable-width", `${readableWidth}px`);
  new ResizeObserver(() => {
    if (!frame.isConnected) return;
    zoom.hidden = frame.clientWidth >= readableWidth;
    scrollToSelectedEdge();
  }).observe(frame);
  zoom.onclick = () => {
    zoom.textContent = graph.classList.toggle("fitted") ? "Enlarge" : "Show it all";
    scrollToSelectedEdge();
  };
  main.querySelector("#edge").onchange = (event) => {
    selectEdge(event.target.selectedIndex);
    scrollToSelectedEdge();
  };
  for (const arrow of all("[data-edge]")) {
    arrow.onclick = () => openEdge(arrow);
    arrow.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      openEdge(arrow);
    };
  }
  selectEdge(0);
}

function prepareFlame() {
  for (const button of all(".frame > button")) {
    button.onclick = () => {
      for (const frame of all(".frame")) frame.classList.toggle("open", frame.contains(button));
    };
    button.onfocus = button.onpointerenter = () => {
      main.querySelector("#frame").textContent = button.title;
    };
  }
}

function prepareRequests() {
  const buttons = all(".switch button");
  for (const [index, button] of buttons.entries()) {
    button.onclick = () => {
      showOnly("article.request", index);
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
    };
  }
}

function showView(index) {
  if (index === shownView) return;
  shownView = index;
  main.replaceChildren(...views[index]);
  for (const link of document.querySelectorAll("nav a")) {
    link.hidden = !document.getElementById(link.getAttribute("href").slice(1));
  }
  if (prepared.has(index)) return;
  prepared.add(index);
  prepareGraph();
  prepareFlame();
  prepareRequests();
  all(".curve").forEach(prepareBreakeven);
}

function showSection(id) {
  const section = document.getElementById(id);
  if (!section) return;
  section.focus({ preventScroll: true });
  scrollBy(0, section.getBoundingClientRect().top - (section.matches("section") ? 40 : 64));
}

// The address ends in #SECTION&class=NAME, or either part. Any element with an id can be the section.
function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  return { section: [...parts.keys()].find((key) => key !== "class") ?? "", name: parts.get("class") ?? "" };
}

function fragment({ section, name }) {
  return [section, name && new URLSearchParams({ class: name })].filter(Boolean).join("&");
}

function remember(change) {
  const place = fragment({ ...readAddress(), ...change });
  if (hasAddress && place !== fragment(readAddress())) history.pushState("visited", "", `#${place}`);
}

function followAddress() {
  const { section, name } = readAddress();
  const options = [...(classes?.options ?? [])];
  const index = Math.max(
    0,
    options.findIndex((option) => option.value === name && !option.disabled),
  );
  if (classes) classes.selectedIndex = index;
  showView(index);
  // After Back or a reload, the browser itself returns to where the reader was.
  if (!hasAddress || history.state === "visited") return;
  showSection(section);
  history.replaceState("visited", "");
}

function showPeriod(event, query) {
  event.preventDefault();
  const address = new URL(query, location.href);
  address.hash = fragment({ name: readAddress().name });
  // Going to the same period would only change the fragment, and bring no new spans.
  if (address.search !== location.search) return location.assign(address);
  history.replaceState("visited", "", address);
  location.reload();
}

classes?.addEventListener("change", () => {
  const position = scrollY;
  remember({ name: classes.value });
  showView(classes.selectedIndex);
  scrollTo(0, position);
});

document.addEventListener("click", (event) => {
  const target = event.target.closest("a")?.getAttribute("href") ?? "";
  if (hasAddress && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
  if (target.startsWith("?")) showPeriod(event, target);
  if (!target.startsWith("#")) return;
  event.preventDefault();
  remember({ section: target.slice(1) });
  showSection(target.slice(1));
});

document.addEventListener("submit", (event) => {
  showPeriod(event, `?${new URLSearchParams(new FormData(event.target))}`);
});

// A reload does not always bring back the position.
addEventListener("load", () => scrollY === 0 && showSection(readAddress().section));
addEventListener("popstate", followAddress);
followAddress();
