// Draws the figures from the top down. One that fails says so, and the others are still drawn.

const DRAWERS = {
  heatmap: (figure, data) => new HeatmapFigure(figure, data).start(),
  dna: drawDna,
};

for (const figure of document.querySelectorAll("figure")) {
  try {
    await (DRAWERS[figure.id] ?? drawChart)(figure, await unpack(figure.id));
  } catch (error) {
    console.error(error);
    figure.querySelector(".plot").textContent = "This browser could not draw the figure.";
  }
}
document.body.dataset.drawn = "";
