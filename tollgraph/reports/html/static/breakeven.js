const PLOT = { left: 46, right: 384, top: 20, bottom: 226 };
const ASSUMED_R = 0.1;

const percent = (share, decimals = 0) => `${(100 * share).toFixed(decimals)}%`;
const digits = (value) =>
  Number(value.toPrecision(3)).toLocaleString("en-US", { maximumSignificantDigits: 3 });

const meanPrice = (f, r) => 1 - f + f * r;

function verdict(cost) {
  if (digits(cost) === "1") return "Output breaks even: it costs the same as the single call's.";
  return `Output is ${cost < 1 ? "cheaper" : "dearer"}: ${digits(cost)}× the single call's.`;
}

function condition({ alpha, f, r }, cost) {
  const [best, worst] = [alpha * Math.min(1, r), alpha * Math.max(1, r)];
  if (digits(cost) === "1") return "";
  if (worst <= 1) return "No share makes it dearer.";
  if (best > 1) return `No share breaks even: the best is ${digits(best)}×.`;
  const even = (alpha - 1) / (alpha * (1 - r));
  const share = percent(Math.abs(even), percent(even) === percent(f) ? 1 : 0);
  if (cost < 1) return `It stays so while other models write ${r < 1 ? "more" : "less"} than ${share}.`;
  return `To break even, other models must write ${r < 1 ? "at least" : "at most"} ${share}.`;
}

function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function plot(seen, tried, least, most) {
  const { left, right, top, bottom } = PLOT;
  const mostF = Math.min(2.5, Math.max(1.3, 1.08 * (seen.f_star_high ?? seen.f_star_low ?? 0)));
  const x = (alpha) => left + ((right - left) * Math.log(alpha / least)) / Math.log(most / least);
  const y = (f) => bottom - ((bottom - top) * Math.min(f, mostF)) / mostF;
  // The α that breaks even at each f. Unlike f for each α, there is one whether r is below 1 or above.
  const curve = (lastF) =>
    Array.from({ length: 401 }, (_, step) => (lastF * step) / 400).map((f) => [
      1 / Math.max(meanPrice(f, tried.r), 0),
      f,
    ]);
  const inView = (alpha) => Math.min(Math.max(alpha, least), most);
  const points = (pairs) => pairs.map(([alpha, f]) => `${x(inView(alpha))},${y(f)}`).join(" ");
  const shapes = [
    shape("rect", { class: "beyond", x: left, y: top, width: right - left, height: y(1) - top }),
    shape("polygon", { class: "cheaper", points: points([[least, 0], ...curve(1), [least, 1]]) }),
    shape("text", { x: left + 6, y: top + 15 }, "out of reach"),
  ];
  for (const f of [0, 0.5, 1, 1.5, 2].filter((tick) => tick < mostF)) {
    shapes.push(shape("path", { class: "grid", d: `M${left} ${y(f)}H${right}` }));
    shapes.push(shape("text", { class: "end", x: left - 6, y: y(f) + 4 }, percent(f)));
  }
  const ticks =
    most / least > 300 ? [0.01, 0.1, 1, 10, 100, 1000] : [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100];
  for (const alpha of ticks.filter((tick) => tick >= least && tick <= most)) {
    shapes.push(shape("text", { class: "middle", x: x(alpha), y: bottom + 18 }, `${alpha}×`));
  }
  const border = curve(tried.r < 1 ? mostF : 1).filter(([alpha]) => alpha === inView(alpha));
  shapes.push(shape("polyline", { class: "border", points: points(border) }));
  if (seen.f_star_low !== null && seen.f_star_low < mostF) {
    const [at, low, high] = [x(seen.alpha), y(seen.f_star_low), y(seen.f_star_high ?? mostF)];
    const cap = high > top ? "m-5 0h10" : "";
    shapes.push(shape("path", { class: "whisker", d: `M${at - 5} ${low}h10M${at} ${low}V${high}${cap}` }));
  }
  shapes.push(shape("circle", { class: "hollow", cx: x(tried.alpha), cy: y(tried.f), r: 8 }));
  shapes.push(shape("circle", { class: "solid", cx: x(seen.alpha), cy: y(seen.f), r: 4.5 }));
  return shapes;
}

// biome-ignore lint/correctness/noUnusedVariables: page.js calls it, and the two are one script in the page
function prepareBreakeven(card) {
  const seen = JSON.parse(card.dataset.point);
  const start = { alpha: seen.alpha, f: seen.f, r: seen.r ?? ASSUMED_R };
  const [least, most] = [Math.min(0.5, seen.alpha / 2), Math.max(20, Math.ceil(seen.alpha * 2))];
  const sliders = Object.fromEntries([...card.querySelectorAll("input")].map((input) => [input.name, input]));
  Object.assign(sliders.alpha, { min: least, max: most });
  sliders.r.max = Math.max(2, Math.ceil(1.5 * start.r));

  function draw() {
    const tried = {};
    for (const [name, slider] of Object.entries(sliders)) {
      tried[name] = slider.valueAsNumber;
      slider.previousElementSibling.value = name === "f" ? percent(tried.f) : digits(tried[name]);
    }
    card.querySelector(".drawn").replaceChildren(...plot(seen, tried, least, most));
    card.classList.toggle("repriced", digits(tried.r) !== digits(start.r));
    const cost = tried.alpha * meanPrice(tried.f, tried.r);
    card.querySelector(".outcome b").textContent = verdict(cost);
    card.querySelector(".outcome span").textContent = condition(tried, cost);
  }

  function reset() {
    for (const [name, slider] of Object.entries(sliders)) slider.value = start[name];
    draw();
  }

  card.oninput = draw;
  card.querySelector(".reset").onclick = reset;
  reset();
}
