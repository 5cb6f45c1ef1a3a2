// Loads a model that Tensorkiln compiled to WebAssembly, in a browser or in Node.

const ARRAYS = {
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  complex64: Float32Array,
};

// The code reads a tensor as an address, a rank and eight extents, in 64 bits each.
const TENSOR_BYTES = 80;
const SHAPE_OFFSET = 16;
const OUT_OF_MEMORY = -1;

const quote = (text) => JSON.stringify(String(text));
const product = (shape) => shape.reduce((count, extent) => count * extent, 1);
const kindOf = (value) => Object.prototype.toString.call(value).slice(8, -1);
const numbersPerElement = (port) => (port.dtype === "complex64" ? 2 : 1);
const bytesOf = (port, shape) =>
  product(shape) * numbersPerElement(port) * ARRAYS[port.dtype].BYTES_PER_ELEMENT;

// The C library's functions, in both precisions.
function mathImports(module) {
  const unlike = {
    fmod: (x, y) => x % y,
    pow: (x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y),
  };
  const find = (name) => unlike[name] ?? Math[name];
  const names = WebAssembly.Module.imports(module).map(({ name }) => name);
  return Object.fromEntries(names.map((name) => [name, find(name) ?? find(name.slice(0, -1))]));
}

// Whether the engine has relaxed SIMD, and its multiply-add rounds once.
async function fusesMultiplyAdd() {
  const section = (id, ...content) => [id, content.length, ...content];
  const splat = (parameter) => [0x20, parameter, 0xfd, 0x13];
  const [relaxedMadd, firstLane] = [[0xfd, 0x85, 0x02], [0xfd, 0x1f, 0]];
  const body = [0, ...splat(0), ...splat(0), ...splat(1), ...relaxedMadd, ...firstLane, 0x0b];
  const bytes = new Uint8Array([
    ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    ...section(1, 1, 0x60, 2, 0x7d, 0x7d, 1, 0x7d), // (x: f32, y: f32) => f32
    ...section(3, 1, 0),
    ...section(7, 1, 1, 0x66, 0, 0), // Exported as f.
    ...section(10, 1, body.length, ...body), // x * x + y
  ]);
  if (!WebAssembly.validate(bytes)) {
    return false;
  }
  const { instance } = await WebAssembly.instantiate(bytes);
  return instance.exports.f(1 + 2 ** -13, -1) === 2 ** -12 + 2 ** -26;
}

async function compile(source) {
  if (source instanceof WebAssembly.Module) {
    return source;
  }
  if (typeof source === "string" && /^(https?|file|data|blob):/.test(source)) {
    source = new URL(source);
  }
  if (typeof source === "string" || source instanceof URL) {
    const isFile = typeof source === "string" || source.protocol === "file:";
    const files = "node:fs/promises"; // In a variable, which bundlers leave alone.
    source = await (isFile && globalThis.process?.versions?.node
      ? (await import(files)).readFile(source)
      : fetch(source));
  }
  if (kindOf(source) === "Response") {
    if (!source.ok) {
      throw new Error(`cannot fetch ${source.url}: status ${source.status}`);
    }
    source = await source.arrayBuffer();
  }
  if (kindOf(source) !== "ArrayBuffer" && !ArrayBuffer.isView(source)) {
    throw new TypeError(`expected a URL, a path, a Response or bytes, but got ${kindOf(source)}`);
  }
  try {
    return await WebAssembly.compile(source);
  } catch (cause) {
    const reason = "the file is not a whole WebAssembly module, or this engine lacks SIMD";
    throw new Error(`${reason} (${cause.message})`, { cause });
  }
}

// One instance with its memory. It takes tensors as bytes, and trusts that they fill their shapes.
class Session {
  #blocks = new Map();

  static async open(module, { relaxed = true, seed = 0 } = {}) {
    if (typeof seed !== "bigint" && !Number.isSafeInteger(seed)) {
      throw new TypeError(`the seed must be a whole number, but is ${quote(seed)}`);
    }
    const section = (name) => WebAssembly.Module.customSections(module, `kiln.${name}`)[0];
    const [text, data, faster] = ["description", "data", "relaxed"].map(section);
    const description = text && JSON.parse(new TextDecoder().decode(text));
    if (description?.format !== 1 || !data) {
      throw new Error("the module is not from this Tensorkiln, or has lost its custom sections");
    }
    const isRelaxed = Boolean(relaxed && faster && (await fusesMultiplyAdd()));
    const code = isRelaxed ? await WebAssembly.compile(faster) : module;
    const { exports } = await WebAssembly.instantiate(code, { env: mathImports(code) });
    const session = Object.assign(new Session(), { description, exports, isRelaxed });
    session.bytes(exports.kiln_data.value, data.byteLength).set(new Uint8Array(data));
    const random = () => BigInt(Math.floor(Math.random() * 2 ** 32));
    session.handle = exports.kiln_open(BigInt(seed), (random() << 32n) | random());
    if (session.handle === 0) {
      throw new RangeError("out of memory");
    }
    return session;
  }

  // Valid until the memory grows.
  bytes(address, count) {
    return new Uint8Array(this.exports.memory.buffer, address, count);
  }

  // The address of at least `bytes`, which later runs get again for the same key.
  #reserve(key, bytes) {
    let block = this.#blocks.get(key);
    if (!block || block.bytes < bytes) {
      bytes = Math.max(bytes, Math.ceil(1.5 * (block?.bytes ?? 0)));
      block = { bytes, address: bytes < 2 ** 31 ? this.exports.kiln_os_allocate(bytes) : 0 };
      if (block.address === 0) {
        throw new RangeError("out of memory");
      }
      this.#blocks.set(key, block);
    }
    return block.address;
  }

  // Takes and gives a list of {bytes, shape}. The results last until the next run.
  run(number, given) {
    const { inputs, outputs } = this.description.signatures[number];
    inputs.forEach((port, i) => checkShape(port, given[i].shape));
    const ports = [...inputs, ...outputs];
    const shapes = ports.map((port, i) => given[i]?.shape ?? port.shape);
    const addresses = ports.map((port, i) =>
      shapes[i].includes(-1) ? 0 : this.#reserve(port, bytesOf(port, shapes[i])),
    );
    const table = this.#reserve(number, ports.length * TENSOR_BYTES);
    const extentAt = (i, axis) => i * TENSOR_BYTES + SHAPE_OFFSET + 8 * axis;
    const { memory, kiln_arena, kiln_scratch, kiln_entry0 } = this.exports;
    let view = new DataView(memory.buffer, table);
    shapes.forEach((shape, i) => {
      view.setUint32(i * TENSOR_BYTES, addresses[i], true);
      shape.forEach((extent, axis) => view.setBigInt64(extentAt(i, axis), BigInt(extent), true));
    });
    given.forEach(({ bytes }, i) => this.bytes(addresses[i], bytes.length).set(bytes));

    const [arena, scratch] = [kiln_arena(this.handle), kiln_scratch(this.handle)];
    const results = table + inputs.length * TENSOR_BYTES;
    const status = kiln_entry0(this.handle, arena, scratch, table, results, number);
    if (status === OUT_OF_MEMORY) {
      throw new RangeError("out of memory");
    }
    if (status !== 0) {
      throw new Error(this.description.messages[status - 1]);
    }
    view = new DataView(memory.buffer, table);
    return outputs.map((port, output) => {
      const i = inputs.length + output;
      const shape = port.shape.map((_, axis) => Number(view.getBigInt64(extentAt(i, axis), true)));
      const address = view.getUint32(i * TENSOR_BYTES, true);
      return { shape, bytes: this.bytes(address, bytesOf(port, shape)) };
    });
  }
}

function checkShape(port, shape) {
  const name = `input ${quote(port.name)}`;
  if (shape.length !== port.shape.length) {
    throw new RangeError(`${name} has rank ${shape.length}, but ${port.shape.length} is expected`);
  }
  port.bounds.forEach(([least, most], axis) => {
    if (shape[axis] < least || shape[axis] > most) {
      const range = least === most ? least : `${least} to ${most}`;
      throw new RangeError(
        `${name} has extent ${shape[axis]} along axis ${axis}, but ${range} is expected`,
      );
    }
  });
}

// One open extent follows from the number of elements.
function guessShape(port, count) {
  const known = port.shape.filter((extent) => extent >= 0);
  if (known.length < port.shape.length - 1) {
    throw new TypeError(`input ${quote(port.name)} has open extents, so give {data, shape}`);
  }
  const rest = Math.ceil(count / Math.max(product(known), 1));
  return port.shape.map((extent) => (extent < 0 ? rest : extent));
}

function readInput(port, value) {
  const name = `input ${quote(port.name)}`;
  const data = value?.data ?? value;
  const wanted = ARRAYS[port.dtype].name;
  if (!ArrayBuffer.isView(data) || kindOf(data).replace("Clamped", "") !== wanted) {
    throw new TypeError(`${name} is ${port.dtype}, so expected ${wanted}, but got ${kindOf(data)}`);
  }
  const shape = value.shape ?? guessShape(port, data.length / numbersPerElement(port));
  if (!Array.isArray(shape) || ![...shape].every((n) => Number.isInteger(n) && n >= 0)) {
    throw new TypeError(`the shape of ${name} must be an array of whole numbers, none negative`);
  }
  const count = product(shape) * numbersPerElement(port);
  if (data.length !== count) {
    throw new RangeError(`${name} has ${data.length} numbers, but [${shape}] takes ${count}`);
  }
  return { shape, bytes: new Uint8Array(data.buffer, data.byteOffset, data.byteLength) };
}

class Model {
  #session;

  constructor(session) {
    this.#session = session;
    this.signatures = JSON.parse(JSON.stringify(session.description.signatures));
    this.inputs = this.signatures[0].inputs;
    this.outputs = this.signatures[0].outputs;
    this.level = session.isRelaxed ? "wasm32+relaxed" : "wasm32";
  }

  run(named, key) {
    const { signatures } = this.#session.description;
    const number = key === undefined ? 0 : signatures.findIndex((one) => one.key === key);
    if (number < 0) {
      const keys = signatures.map((one) => quote(one.key)).join(", ");
      throw new TypeError(`there is no signature ${quote(key)}; the model has ${keys}`);
    }
    const { inputs, outputs } = signatures[number];
    const takes = () => `the model takes [${inputs.map(({ name }) => quote(name)).join(", ")}]`;
    if (kindOf(named) !== "Object") {
      throw new TypeError(`expected an object of inputs, but got ${kindOf(named)}; ${takes()}`);
    }
    const unknown = Object.keys(named).find((name) => !inputs.some((port) => port.name === name));
    if (unknown !== undefined) {
      throw new TypeError(`there is no input ${quote(unknown)}; ${takes()}`);
    }
    const given = inputs.map((port) => {
      if (!Object.hasOwn(named, port.name)) {
        throw new TypeError(`input ${quote(port.name)} is missing`);
      }
      return readInput(port, named[port.name]);
    });
    return Object.fromEntries(
      this.#session.run(number, given).map(({ shape, bytes }, i) => {
        const { name, dtype } = outputs[i];
        return [name, { data: new ARRAYS[dtype](bytes.slice().buffer), shape }];
      }),
    );
  }

  reset() {
    this.#session.exports.kiln_reset(this.#session.handle);
  }
}

export async function load(source, options) {
  source ??= new URL(`./${encodeURIComponent(FILE)}`, import.meta.url);
  return new Model(await Session.open(await compile(await source), options));
}
