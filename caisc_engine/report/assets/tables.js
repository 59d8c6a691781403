// The tables of `tables.py`: sort, search and save.

const ROWS_AT_A_TIME = 100;
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

class TableFigure {
  constructor(box, table) {
    Object.assign(this, { box, table, column: -1, direction: 1, most: ROWS_AT_A_TIME });
    [this.search, this.menu] = [box.querySelector("input"), box.querySelector("select")];
    this.texts = table.rows.map((row) => row.join("\t").toLowerCase());
  }

  start() {
    const { box, table } = this;
    this.menu.append(...table.subsets.map(([name]) => new Option(name, name)));
    this.search.oninput = this.menu.onchange = () => this.draw(ROWS_AT_A_TIME);
    box.querySelector(".more").onclick = () => this.draw(this.most + 5 * ROWS_AT_A_TIME);
    box.querySelector(".save").onclick = () =>
      saveTable(`${box.id}.tsv`, [table.columns, ...this.rows()], table.safe_spellings);
    const heads = table.columns.map((name, column) => {
      const button = element("button", name);
      button.onclick = () => {
        this.direction = this.column === column ? -this.direction : 1;
        this.column = column;
        for (const head of heads) head.ariaSort = null;
        heads[column].ariaSort = this.direction > 0 ? "ascending" : "descending";
        this.draw(this.most);
      };
      return element("th", button);
    });
    box.querySelector("thead").append(element("tr", ...heads));
    for (const link of document.querySelectorAll(`a[href="#${box.id}"]`)) {
      link.onclick = () => this.open(link.dataset.subset ?? "");
    }
    this.draw(this.most);
  }

  open(subset) {
    [this.box.open, this.menu.value, this.search.value] = [true, subset, ""];
    this.draw(ROWS_AT_A_TIME);
  }

  /** All that the menu and the search leave, in the chosen order. Empty fields come last. */
  rows() {
    const { rows, subsets } = this.table;
    const words = this.search.value.toLowerCase().split(/\s+/);
    const subset = subsets[this.menu.selectedIndex - 1]?.[1] ?? [...rows.keys()];
    const found = subset.filter((row) => words.every((word) => this.texts[row].includes(word)));
    const empty = (value) => (value ?? "") === "";
    const compare = (a, b) => {
      if (empty(a) || empty(b)) return empty(a) - empty(b);
      return this.direction * (typeof a === "number" ? a - b : inOrder(a, b));
    };
    return found.map((row) => rows[row]).sort((a, b) => compare(a[this.column], b[this.column]));
  }

  draw(most) {
    this.most = most;
    const rows = this.rows();
    const tiny = (value) => value && Math.abs(value) < 0.001;
    const written = (value) => (tiny(value) ? value.toExponential(1) : value.toLocaleString("en"));
    const field = (value) =>
      typeof value === "number"
        ? Object.assign(element("td", written(value)), { className: "tight" })
        : element("td", value ?? "");
    const shown = rows.slice(0, most).map((row) => element("tr", ...row.map(field)));
    this.box.querySelector("tbody").replaceChildren(...shown);
    this.box.querySelector(".more").hidden = rows.length <= most;
    this.box.querySelector(".save").textContent = `Save ${counted(rows.length, "row")}`;
  }
}
