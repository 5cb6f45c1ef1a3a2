// Classifies a picture with model.wasm, whose one input is [1, height, width, 1 or 3].

import { load } from "./model.mjs";

// The numbers that a float model expects for black and for white.
const [BLACK, WHITE] = [0, 1];
const SHOWN = 5;

const status = document.querySelector("[role=status]");
const list = document.querySelector("ol");
const canvas = document.querySelector("canvas");

async function loadLabels() {
  const response = await fetch("labels.txt");
  return response.ok ? (await response.text()).split(/\r?\n/) : [];
}

function toTensor(picture, { dtype, shape: [, height, width, channels] }) {
  Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, 0, 0, width, height);
  const rgba = context.getImageData(0, 0, width, height).data;
  const grey = (at) => Math.round(0.299 * rgba[at] + 0.587 * rgba[at + 1] + 0.114 * rgba[at + 2]);
  const levels = Uint8Array.from({ length: height * width * channels }, (_, i) =>
    channels === 1 ? grey(4 * i) : rgba[4 * Math.floor(i / channels) + (i % channels)],
  );
  if (dtype === "float32") {
    return Float32Array.from(levels, (level) => BLACK + ((WHITE - BLACK) * level) / 255);
  }
  return dtype === "int8" ? Int8Array.from(levels, (level) => level - 128) : levels;
}

async function classify(file) {
  list.replaceChildren();
  const [model, labels] = await loading;
  const [[input], [output]] = [model.inputs, model.outputs];
  const picture = await createImageBitmap(file);
  const { data } = model.run({ [input.name]: toTensor(picture, input) })[output.name];
  const { scales = [1], zeroPoints = [0] } = output.quantization ?? {};
  const scores = Array.from(data, (stored) => scales[0] * (stored - zeroPoints[0]));
  const best = [...scores.keys()].sort((a, b) => scores[b] - scores[a]).slice(0, SHOWN);
  list.replaceChildren(
    ...best.map((number) => {
      const item = document.createElement("li");
      item.textContent = `${labels[number] || number}: ${scores[number].toFixed(4)}`;
      return item;
    }),
  );
  status.textContent = `Classified ${file.name} with ${model.level}`;
}

function take([file]) {
  if (file) {
    classify(file).catch((error) => {
      status.textContent = `Cannot classify ${file.name}: ${error.message}`;
    });
  }
}

const loading = Promise.all([load(), loadLabels()]);
loading.then(
  () => (status.textContent = "Ready"),
  (error) => (status.textContent = `Cannot load the model: ${error.message}`),
);
document.querySelector("input").addEventListener("change", (event) => take(event.target.files));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  take(event.dataTransfer.files);
});
