// Reads what `packing.py` wrote. All the scripts are joined into one module.

const ARRAYS = { int16: Int16Array, int32: Int32Array, float32: Float32Array };
const MISSING = -(2 ** 15);

function unzip(name) {
  const base64 = document.getElementById(`${name}-data`).textContent;
  const letters = atob(base64);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

async function unpack(name) {
  const buffer = await unzip(name).arrayBuffer();
  const length = new DataView(buffer).getUint32(0);
  const text = new TextDecoder().decode(new Uint8Array(buffer, 4, length));
  return JSON.parse(text, (_, item) => (ARRAYS[item?.kind] ? array(item, buffer, 4 + length) : item));
}

/** A typed array, or for a matrix a list of them. */
function array({ kind, shape, offset, step }, buffer, origin) {
  const Kind = ARRAYS[kind];
  const [rows, width = 1] = shape;
  const [count, size] = [rows * width, Kind.BYTES_PER_ELEMENT];
  const planes = new Uint8Array(buffer, origin + offset, count * size);
  const bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < size; plane++) {
    for (let at = 0; at < count; at++) bytes[at * size + plane] = planes[plane * count + at];
  }
  let values = new Kind(bytes.buffer);
  if (step) values = Float32Array.from(values).map((each) => (each === MISSING ? NaN : each * step));
  if (shape.length === 1) return values;
  return Array.from({ length: rows }, (_, row) => values.subarray(row * width, (row + 1) * width));
}
