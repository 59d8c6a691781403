// What all parts of the page share.

/** Strings among the children become text, never markup. */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** `spellings` says how to write each text that a spreadsheet would run or split. */
function saveTable(name, rows, spellings) {
  const safe = new Map(spellings);
  const lines = rows.map((row) => `${row.map((x) => safe.get(x) ?? x ?? "NA").join("\t")}\n`);
  Object.assign(element("a"), { href: URL.createObjectURL(new Blob(lines)), download: name }).click();
}
