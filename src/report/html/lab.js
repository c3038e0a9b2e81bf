// Updates the figures of `ringway model --html` whenever a slider moves. See ring_lab.cpp.
"use strict";

// Repeats the arithmetic of simulate::IdealRing, with the keys of `ringway model --json`.
function model({ ranks, bytes, bandwidth, latency }) {
  const steps = 2 * (ranks - 1);
  const sent = (steps * bytes) / ranks;
  const seconds = steps * latency + sent / bandwidth;
  const rate = (amount) => (seconds > 0 ? amount / seconds : 0);
  return {
    steps,
    seconds,
    latency_seconds: steps * latency,
    bandwidth_seconds: sent / bandwidth,
    bytes_sent_per_rank: sent,
    bytes_on_wire: sent * ranks,
    crossover_bytes: ranks * latency * bandwidth,
    algbw: rate(bytes) / 1e9,
    busbw: rate(sent) / 1e9,
    utilisation: rate(sent) / bandwidth,
  };
}

const fourDigits = (value) => Number(value.toPrecision(4));

function formatSeconds(seconds) {
  if (seconds >= 9999) return `${seconds.toFixed(0)} s`;
  const units = ["s", "ms", "us", "ns"];
  for (; seconds > 0 && seconds < 0.99995 && units.length > 1; units.shift()) seconds *= 1000;
  return `${fourDigits(seconds)} ${units[0]}`;
}

function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  for (; bytes >= 1023.5 && units.length > 1; units.shift()) bytes /= 1024;
  return `${fourDigits(bytes)} ${units[0]}`;
}

function format(key, value) {
  if (key.includes("seconds")) return formatSeconds(value);
  if (key.includes("bytes")) return formatBytes(value);
  return key.endsWith("bw") ? `${fourDigits(value)} GB/s` : String(value);
}

function advice(figures) {
  if (figures.seconds === 0) return "Nothing is sent.";
  const latency = Math.round((100 * figures.latency_seconds) / figures.seconds);
  return latency > 50
    ? `Latency takes ${latency}% of the time. Fewer steps would help more than a faster link.`
    : `Transfer takes ${100 - latency}% of the time. A faster link would help more than fewer steps.`;
}

// Converts between values and percentages of an axis, given as "LOW HIGH log" or "LOW HIGH linear".
function axis(description) {
  const [low, high, kind] = description.split(" ");
  const [there, back] = kind === "log" ? [Math.log, Math.exp] : [Number, Number];
  const span = there(high) - there(low);
  return {
    percent: (value) => (100 * (there(value) - there(low))) / span,
    value: (percent) => back(there(low) + (span * percent) / 100),
  };
}

function drawPlot(plot, ring) {
  const { over } = plot.dataset;
  const [x, y] = [axis(plot.dataset.x), axis(plot.dataset.y)];
  const height = (line, value) => y.percent(model({ ...ring, [over]: value })[line.dataset.line]);
  const lines = plot.querySelectorAll("[data-line]");
  for (const line of lines) {
    const points = Array.from({ length: 101 }, (_, at) => [at, height(line, x.value(at))]);
    line.setAttribute("points", points.filter(([, up]) => Number.isFinite(up)).join(" "));
  }
  const [across, up] = [x.percent(ring[over]), height(lines[0], ring[over])];
  const isInside = [across, up].every((percent) => percent > -0.01 && percent < 100.01);
  const dot = plot.querySelector("circle");
  dot.setAttribute("visibility", isInside ? "visible" : "hidden");
  if (!isInside) return;
  dot.setAttribute("cx", `${across}%`);
  dot.setAttribute("cy", `${100 - up}%`);
}

function update() {
  const ring = {};
  for (const slider of document.querySelectorAll("input")) {
    const stop = slider.nextElementSibling.children[slider.value];
    ring[slider.id] = Number(stop.value);
    slider.previousElementSibling.value = slider.ariaValueText = stop.textContent;
  }
  const figures = model(ring);
  for (const reading of document.querySelectorAll("[data-figure]")) {
    const key = reading.dataset.figure;
    reading.dataset.value = figures[key];
    reading.textContent = format(key, figures[key]);
  }
  for (const plot of document.querySelectorAll(".live")) drawPlot(plot, ring);
  document.getElementById("advice").textContent = advice(figures);
  const microseconds = Number((ring.latency * 1e6).toPrecision(12));
  document.getElementById("command").textContent =
    `ringway model --ranks ${ring.ranks} --size ${ring.bytes} ` +
    `--bandwidth ${ring.bandwidth / 1e9}GB/s --latency ${microseconds}us`;
}

document.addEventListener("input", update);
update();
