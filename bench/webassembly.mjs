// Times a model for webassembly.py. For each line that it reads, which is a number of runs, it
// prints the milliseconds of the fastest.

import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const ARRAYS = { float32: Float32Array, int8: Int8Array, uint8: Uint8Array };

const [loader, level] = process.argv.slice(2);
const { load } = await import(pathToFileURL(loader));
const model = await load(undefined, { relaxed: level === "wasm32+relaxed" });
if (model.level !== level) {
  throw new Error(`this engine does not run ${level}`);
}
const inputs = {};
for (const { name, dtype, shape: declared } of model.inputs) {
  const shape = declared.map(Math.abs);
  const length = shape.reduce((count, extent) => count * extent, 1);
  const draw = () => Math.random() * (dtype === "float32" ? 1 : 127);
  inputs[name] = { data: ARRAYS[dtype].from({ length }, draw), shape };
}

for await (const line of createInterface({ input: process.stdin })) {
  let fastest = Infinity;
  for (let run = 0; run < Number(line); ++run) {
    const start = performance.now();
    model.run(inputs);
    fastest = Math.min(fastest, performance.now() - start);
  }
  console.log(fastest);
}
