const PRINT_WIDTH = 680, PRINT_SHRINK = 0.8, PRINT_TALLEST = 880, NARROWEST = 240;
const charts = [...document.querySelectorAll(".chart")];
const dated = charts.filter((chart) => chart.classList.contains("dated"));
const sharedDates = JSON.parse(document.getElementById("dates").textContent);
// On a touch screen a drag over a figure has to scroll the page.
const touch = matchMedia("(pointer: coarse)").matches;
const fullHeight = new Map(charts.map((chart) => [chart, parseInt(chart.style.height)]));
const views = new Map(); // of each dated chart: its whole span, and the y axes that follow the zoom
let printing = false, span = null;

function draw(chart) {
  const width = printing ? PRINT_WIDTH : Math.max(chart.clientWidth, NARROWEST);
  const full = fullHeight.get(chart);
  const height = printing ? Math.min(Math.round(full * PRINT_SHRINK), PRINT_TALLEST) : full;
  chart.style.height = `${height}px`;
  if (chart.layout) {
    if (chart.layout.width !== width || chart.layout.height !== height) Plotly.relayout(chart, { width, height });
    return;
  }
  const figure = JSON.parse(chart.nextElementSibling.textContent);
  for (const trace of figure.data) if ("dates" in trace) trace.x = sharedDates[trace.dates];
  const layout = { ...figure.layout, width, height, dragmode: touch ? false : "zoom" };
  if (dated.includes(chart)) views.set(chart, { whole: layout.xaxis?.range?.slice(), axes: freeAxes(layout) });
  const config = { displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]], showTips: false };
  Plotly.newPlot(chart, figure.data, layout, touch ? { displayModeBar: false } : config).then(() => {
    if (!dated.includes(chart)) return;
    chart.on("plotly_relayout", (change) => zoomed(chart, change));
    chart.on("plotly_restyle", () => show(chart));
  });
}

// The axes of values, each with its ticks. A drag then chooses dates alone, and they are fitted to those.
function freeAxes(layout) {
  const names = Object.keys(layout).filter(
    (name) => name.startsWith("yaxis") && !layout[name].fixedrange && layout[name].type !== "category",
  );
  for (const name of names) layout[name].fixedrange = true;
  return names.map((name) => ({ name, ticks: layout[name].tickvals ?? null }));
}

function zoomed(chart, change) {
  if (views.get(chart).following || !Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
  span = "xaxis.range[0]" in change ? chart.layout.xaxis.range.slice() : null;
  dated.filter((other) => other.layout).forEach(show);
}

// Put a chart on the page's span of dates, or on its own whole span if there is none.
async function show(chart) {
  const view = views.get(chart), range = span ?? view.whole;
  const update = range ? { "xaxis.range": range.slice() } : { "xaxis.autorange": true };
  for (const { name, ticks } of view.axes) {
    const fitted = span && extent(chart, chart._fullLayout[name]);
    Object.assign(update, fitted ? { [`${name}.range`]: fitted } : { [`${name}.autorange`]: true });
    if (ticks) update[`${name}.tickvals`] = fitted && fitted[1] - fitted[0] < 0.5 ? null : ticks;
  }
  view.following = true;
  await Plotly.relayout(chart, update);
  view.following = false;
}

// The range that an axis needs for what is in view, or null if nothing is.
function extent(chart, axis) {
  const [from, to] = span.map((date) => chart._fullLayout.xaxis.r2c(date));
  let low = Infinity, high = -Infinity;
  for (const points of chart.calcdata) {
    if (points[0].trace.yaxis !== axis._id || points[0].trace.visible !== true) continue;
    for (const { x, y } of points) {
      if (x < from || x > to || y === undefined) continue;
      low = Math.min(low, axis.c2l(y));
      high = Math.max(high, axis.c2l(y));
    }
  }
  const margin = 0.05 * (high - low);
  return high > low ? [low - margin, high + margin] : null;
}

// One figure at a time, so that the opening lines can be read and scrolled at once.
const drawAll = () => charts.forEach((chart) => setTimeout(draw, 0, chart));
drawAll();
addEventListener("resize", drawAll);

let folded = [];
addEventListener("beforeprint", () => {
  printing = true;
  folded.push(...document.querySelectorAll("details:not([open])"));
  for (const part of folded) part.open = true;
  charts.forEach(draw);
});
addEventListener("afterprint", () => {
  printing = false;
  for (const part of folded.splice(0)) part.open = false;
  drawAll();
});

for (const heading of document.querySelectorAll(".sortable thead th")) {
  heading.addEventListener("click", () => {
    const first = heading.cellIndex === 0 ? "ascending" : "descending";
    const sign = (heading.ariaSort === first) === (first === "descending") ? 1 : -1;
    const body = heading.closest("table").tBodies[0];
    const rank = (row) => Number(row.cells[heading.cellIndex].dataset.rank);
    // A cell with nothing in it has no rank, and comes last either way.
    body.append(...[...body.rows].sort((a, b) => isNaN(rank(a)) - isNaN(rank(b)) || sign * (rank(a) - rank(b))));
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
  });
}
