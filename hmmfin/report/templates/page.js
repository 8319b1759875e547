const PRINT_WIDTH = 680, PRINT_SHRINK = 0.8, NARROWEST = 240;
const charts = [...document.querySelectorAll(".chart")];
// On a touch screen a drag over a figure has to scroll the page.
const touch = matchMedia("(pointer: coarse)").matches;
const fullHeight = new Map(charts.map((chart) => [chart, parseInt(chart.style.height)]));
let printing = false;

function draw(chart) {
  const width = printing ? PRINT_WIDTH : Math.max(chart.clientWidth, NARROWEST);
  const height = Math.round(fullHeight.get(chart) * (printing ? PRINT_SHRINK : 1));
  chart.style.height = `${height}px`;
  if (chart.layout) {
    if (chart.layout.width !== width || chart.layout.height !== height) Plotly.relayout(chart, { width, height });
    return;
  }
  const figure = JSON.parse(chart.nextElementSibling.textContent);
  const layout = { ...figure.layout, width, height, dragmode: touch ? false : "zoom" };
  const config = { displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };
  Plotly.newPlot(chart, figure.data, layout, touch ? { displayModeBar: false } : config);
}

// One figure at a time, so that the opening lines can be read and scrolled at once.
const drawAll = () => charts.forEach((chart) => setTimeout(draw, 0, chart));
drawAll();
addEventListener("resize", drawAll);
addEventListener("beforeprint", () => { printing = true; charts.forEach(draw); });
addEventListener("afterprint", () => { printing = false; drawAll(); });

for (const heading of document.querySelectorAll(".sortable thead th")) {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "descending" ? 1 : -1;
    const body = heading.closest("table").tBodies[0];
    const rank = (row) => row.cells[heading.cellIndex].dataset.rank;
    body.append(...[...body.rows].sort((a, b) => sign * (rank(a) - rank(b))));
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
  });
}
