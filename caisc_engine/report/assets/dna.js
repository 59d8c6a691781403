// One cell's DNA counts with its fit.

async function drawDna(figure, dna) {
  const [plot, select] = [figure.querySelector(".plot"), figure.querySelector("select")];
  const spans = chromosomeSpans(dna.genome);
  const x = Float32Array.from(dna.megabases, (_, point) => point + 0.5);
  const places = spans.flatMap(({ name, start, stop }) =>
    Array.from(dna.megabases.subarray(start, stop), (at) => plain(`chr${name}: ${at.toFixed(1)} Mb`)),
  );

  function draw() {
    const row = select.value;
    const fitted = dna.fitted[row].filter(Number.isFinite).sort();
    const top = Math.max(5, 1.25 * fitted[Math.floor(0.97 * fitted.length)] + 2);
    const traces = [
      {
        ...{ x, y: dna.observed[row], mode: "markers", text: places },
        hovertemplate: "%{text}<br>reads worth %{y:.1f} copies<extra></extra>",
        marker: { color: palette.muted, size: 2.5, opacity: 0.5 },
      },
      {
        ...{ x, y: dna.fitted[row], mode: "lines", hoverinfo: "skip" },
        line: { color: palette.ink, width: 1.8, shape: "hvh" },
      },
    ];
    const layout = {
      ...{ ...LAYOUT, height: 320, margin: { l: 50, r: 8, t: 8, b: 30 } },
      xaxis: { ...BARE_AXIS, range: [0, x.length], ...spanTicks(spans, [0, x.length], 62), tickangle: 0 },
      yaxis: { range: [-0.2, top], title: { text: "Copies" }, gridcolor: palette.blank, zeroline: false },
      shapes: chromosomeLines(dna.genome, palette.rule),
    };
    figure.querySelector("output").textContent = dna.notes[row];
    return Plotly.react(plot, traces, layout, CONFIG);
  }

  select.value = dna.first;
  select.onchange = draw;
  document.addEventListener("cells-picked", ({ detail }) => {
    const row = dna.cells.findIndex((cell) => detail.includes(cell));
    if (row < 0) return;
    select.value = row;
    draw();
  });
  await draw();
}
