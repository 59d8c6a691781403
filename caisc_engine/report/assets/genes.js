// Finds a gene of `gene_search.py`, gives its state in each clone, and takes the heatmap there.

const MOST_SUGGESTIONS = 12;

function startGeneSearch(box, { names, window: windows, clones, counted: inCopies }, heatmap) {
  const [input, list] = [box.querySelector("input"), box.querySelector("datalist")];
  const [message, table] = [box.querySelector("output"), box.querySelector("table")];
  const spellings = names.map((each) => each.split("\t"));
  const genes = new Map();
  // A gene's symbol outranks another gene's former name.
  for (const rank of [0, 1]) {
    for (const [gene, each] of spellings.entries()) {
      const key = each[rank]?.toLowerCase();
      if (key && !genes.has(key)) genes.set(key, gene);
    }
  }

  function row({ name, colour, ploidy, copies, event, events }, gene) {
    const [state, kind, label] = events[event[gene]] ?? ["", "neutral", ""];
    const measured = !isNaN(copies[gene]);
    const chip = element("span", measured ? kind : "not measured");
    chip.className = `chip ${state}`;
    const swatch = Object.assign(element("i"), { className: "swatch" });
    swatch.style.background = colour;
    const amount = inCopies ? copies[gene].toFixed(0) : `about ${copies[gene].toFixed(1)}`;
    const level = measured ? amount + (ploidy ? ` (ploidy ${ploidy.toFixed(1)})` : "") : "";
    const fields = [element("td", swatch, name), ...[chip, level, label].map((x) => element("td", x))];
    return element("tr", ...fields);
  }

  function show() {
    const typed = input.value.trim();
    const gene = genes.get(typed.toLowerCase());
    const placed = gene !== undefined && windows[gene] >= 0;
    table.hidden = !placed;
    if (!placed) {
      const fault = gene === undefined ? "is not a gene that this page knows" : "lies on a chromosome that was not measured";
      message.textContent = typed && `${typed} ${fault}.`;
      return heatmap.showWindow(null);
    }
    message.textContent = `${spellings[gene][0]}, in or beside ${heatmap.map.regions[windows[gene]]}`;
    table.tBodies[0].replaceChildren(...clones.map((clone) => row(clone, gene)));
    return heatmap.showWindow(windows[gene]);
  }

  input.onchange = show;
  input.oninput = () => {
    const typed = input.value.trim().toLowerCase();
    const starting = typed ? [...genes.keys()].filter((name) => name.startsWith(typed)) : [];
    const nearest = starting.sort((a, b) => a.length - b.length).slice(0, MOST_SUGGESTIONS);
    const symbols = new Set(nearest.map((name) => spellings[genes.get(name)][0]));
    list.replaceChildren(...Array.from(symbols, (symbol) => new Option(symbol)));
    if (!typed || genes.has(typed)) show();
  };
  input.onkeydown = ({ key }) => key === "Enter" && show();
}
