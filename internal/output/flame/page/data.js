// Unpacks the profile. data.go describes the format.

// A frame is the index of a name above these bits, as in package fold.
const INLINED = 1, KERNEL = 2, MARKER = 4, GUESS = 8, KIND_BITS = 4;

async function inflate(base64) {
  const binary = atob(base64);
  const packed = new Uint8Array(binary.length);
  for (let i = 0; i < packed.length; i++) packed[i] = binary.charCodeAt(i);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream('deflate'));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// Returns the header's fields, the names, and the stacks as an array for each of their fields.
// Stack s is frames[starts[s]] up to frames[starts[s + 1]], the outermost first.
function readProfile(bytes) {
  let at = bytes.indexOf(0);
  const lines = new TextDecoder().decode(bytes.subarray(0, at++)).split('\n');
  const header = JSON.parse(lines[0]);
  const varint = () => {
    let byte = bytes[at++], value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) { // a shift would stop at 32 bits
      byte = bytes[at++];
      value += (byte & 127) * scale;
    }
    return value;
  };

  const n = header.stackCount;
  const series = new Uint16Array(n), thread = new Uint32Array(n), guessed = new Uint8Array(n);
  const count = new Float64Array(n), weight = new Float64Array(n);
  const starts = new Uint32Array(n + 1), frames = new Uint32Array(header.frameCount);
  for (let s = 0, previous = 0, end = 0; s < n; previous = starts[s++]) {
    series[s] = varint();
    thread[s] = varint();
    count[s] = varint();
    weight[s] = varint();
    let kinds = 0;
    for (let shared = varint(); shared > 0; shared--) kinds |= frames[end++] = frames[previous++];
    for (let own = varint(); own > 0; own--) kinds |= frames[end++] = varint();
    guessed[s] = kinds & GUESS;
    starts[s + 1] = end;
  }
  return { ...header, names: lines.slice(1, -1), stacks: { series, thread, guessed, count, weight, starts, frames } };
}
