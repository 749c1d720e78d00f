// Draws each .chart from the plotly figure inside it, once it is near the screen, in the page's colours.
(() => {
  "use strict";
  const CONFIG = { responsive: true, displayModeBar: false, showTips: false };
  const AXIS = {
    gridcolor: "var(--line)", linecolor: "var(--line)", zerolinecolor: "var(--line)", automargin: true,
  };
  const THEME = {
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    colorway: ["accent", "bad", "good", "warn", "calm", "muted"].map((name) => `var(--${name})`),
    font: { color: "var(--muted)", size: 11 },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: { namelength: -1, bgcolor: "var(--card)", bordercolor: "var(--line)", font: { color: "var(--text)" } },
    xaxis: AXIS,
    yaxis: { ...AXIS, ticklabelstandoff: 4 },
  };

  // Only under a key that names a colour, so that users' text is never touched.
  function paint(value, style, isColor = false) {
    if (typeof value === "string") {
      return isColor ? value.replace(/^var\((--[\w-]+)\)$/, (_, name) => style.getPropertyValue(name).trim()) : value;
    }
    if (Array.isArray(value)) return value.map((item) => paint(item, style, isColor));
    if (value === null || typeof value !== "object") return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, paint(item, style, /color/.test(key))]));
  }

  function draw(box) {
    const style = getComputedStyle(box);
    const figure = JSON.parse(box.querySelector("script").textContent);
    const theme = { ...THEME, font: { ...THEME.font, family: style.fontFamily } };
    // On a touch screen a drag must scroll the page, not zoom the chart.
    if (matchMedia("(pointer: coarse)").matches) theme.dragmode = false;
    const { data, layout } = paint(
      { data: figure.data, layout: { template: { layout: theme }, uirevision: "keep", ...figure.layout } }, style);
    const plot = box.querySelector(".plot") ?? box.appendChild(document.createElement("div"));
    plot.classList.add("plot");
    Plotly.react(plot, data, layout, CONFIG).then(() => { box.dataset.drawn = "true"; });
  }

  // One chart a task, so that the page answers while many are drawn.
  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      observer.unobserve(target);
      setTimeout(() => target.isConnected && draw(target));
    }
  }, { rootMargin: "300px" });

  function drawCharts() {
    observer.disconnect();
    document.querySelectorAll(".chart").forEach((box) => observer.observe(box));
  }

  addEventListener("DOMContentLoaded", drawCharts);
  addEventListener("refreshed", drawCharts);
  addEventListener("beforeprint", () => document.querySelectorAll(".chart").forEach(draw));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
})();
