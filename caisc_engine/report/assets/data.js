// Reads what `packing.py` wrote. All the scripts are joined into one module.

const ARRAYS = { int16: Int16Array, int32: Int32Array, float32: Float32Array };
const MISSING = -(2 ** 15);

async function unpack(name) {
  const base64 = document.getElementById(`${name}-data`).textContent;
  const zipped = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
  const stream = zipped.stream().pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  const length = new DataView(buffer).getUint32(0);
  const text = new TextDecoder().decode(new Uint8Array(buffer, 4, length));
  return JSON.parse(text, (_, item) => (ARRAYS[item?.kind] ? array(item, buffer, 4 + length) : item));
}

/** A typed array, or for a matrix a list of them. */
function array({ kind, shape, offset, step }, buffer, origin) {
  const Kind = ARRAYS[kind];
  const [rows, width = 1] = shape;
  const start = origin + offset;
  let values = new Kind(buffer.slice(start, start + rows * width * Kind.BYTES_PER_ELEMENT));
  if (step) values = Float32Array.from(values).map((each) => (each === MISSING ? NaN : each * step));
  if (shape.length === 1) return values;
  return Array.from({ length: rows }, (_, row) => values.subarray(row * width, (row + 1) * width));
}
