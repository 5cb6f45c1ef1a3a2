
// Runs a module on request, for `kiln run --runner node`, as runner/protocol.h describes. It
// follows loader.mjs in one file.

import { readFileSync, readSync, writeSync } from "node:fs";

const [RUN, RESET, READ] = [1, 2, 3];
const MAX_RANK = 8;

// The program ends when kiln closes its end.
function transfer(move, file, bytes) {
  for (let done = 0; done < bytes.length; ) {
    const count = move(file, bytes, done, bytes.length - done);
    if (count === 0) {
      process.exit(0);
    }
    done += count;
  }
  return bytes;
}

const send = (bytes) => transfer(writeSync, 1, bytes);
const receive = (count) => transfer(readSync, 0, new Uint8Array(count));
const sendNumbers = (numbers) => send(new Uint8Array(BigInt64Array.from(numbers, BigInt).buffer));
const receiveNumbers = (count) => Array.from(new BigInt64Array(receive(8 * count).buffer), Number);

function sendText(bytes) {
  sendNumbers([bytes.length]);
  send(bytes);
}

function receiveShape() {
  const [, rank, ...extents] = receiveNumbers(2 + MAX_RANK);
  return extents.slice(0, rank);
}

// Replies with the message of what `action` throws, or else gives its result.
async function replyTo(action) {
  let [result, message] = [undefined, ""];
  try {
    result = await action();
  } catch (error) {
    message = String(error.message);
  }
  sendText(Buffer.from(message));
  return result;
}

async function runOnce(session) {
  const { inputs, outputs } = session.description.signatures[0];
  const given = inputs.map((port) => {
    const shape = receiveShape();
    return { shape, bytes: receive(bytesOf(port, shape)) };
  });
  outputs.forEach(receiveShape);
  (await replyTo(() => session.run(0, given)))?.forEach(({ shape, bytes }, i) => {
    const unused = Array(MAX_RANK - shape.length).fill(0);
    sendNumbers([bytesOf(outputs[i], []), shape.length, ...shape, ...unused]);
    send(bytes);
  });
}

const path = Buffer.from(receive(receiveNumbers(1)[0]));
receiveNumbers(1); // The threads, of which a module has one.
const session = await replyTo(async () => Session.open(await compile(readFileSync(path))));
while (session) {
  const [request] = receiveNumbers(1);
  if (request === RUN) {
    await runOnce(session);
  } else if (request === RESET) {
    session.exports.kiln_reset(session.handle);
  } else {
    const [place, , size] = receiveNumbers(3);
    const variable = session.bytes(session.exports.kiln_arena(session.handle) + place, size);
    request === READ ? sendText(variable) : transfer(readSync, 0, variable);
  }
}
