// One subscription at one neighbour: ../peers.md#the-least-a-subscriber-must-do and ../transport.md.

import "./node20.js";
import { randomBytes } from "node:crypto";
import { noise } from "@chainsafe/libp2p-noise";
import { yamux } from "@chainsafe/libp2p-yamux";
import { generateKeyPairFromSeed } from "@libp2p/crypto/keys";
import { tcp } from "@libp2p/tcp";
import { multiaddr } from "@multiformats/multiaddr";
import { pushable } from "it-pushable";
import { createLibp2p } from "libp2p";
import { delimited, encode } from "./encoding.js";
import { FrameReader } from "./frames.js";
import { fromText } from "./identities.js";
import { Log, now } from "./log.js";
import { keyPair, sign } from "./signatures.js";

/** @typedef {{ address: string, network: string, seed: Buffer, topic: Buffer }} Settings */
/** @typedef {Awaited<ReturnType<import("libp2p").Libp2p["dialProtocol"]>>} Stream */

/**
 * Reads a topic from its start until the stream ends or breaks a rule, and then throws.
 * @param {Settings} settings @param {import("./log.js").Reader} reader @param {(note: string) => void} say
 */
export async function subscribe({ address, network, seed, topic }, reader, say) {
  const privateKey = await generateKeyPairFromSeed("Ed25519", seed);
  const host = await createLibp2p({
    // js-libp2p and its key library name two versions of the same interface.
    privateKey: /** @type {any} */ (privateKey),
    transports: [tcp()],
    connectionEncrypters: [noise()],
    streamMuxers: [yamux()],
    connectionMonitor: { enabled: false },
  });
  try {
    const protocol = `/hearsay/${network}/1`;
    /** @type {PromiseWithResolvers<Stream>} */
    const accepted = Promise.withResolvers();
    await host.handle(protocol, ({ stream }) => accepted.resolve(stream));
    const connection = await host.dial(multiaddr(address));
    const [self, neighbour] = [keyPair(seed).key, fromText("node", connection.remotePeer.toString())];
    if (self.compare(neighbour) < 0) accepted.resolve(await connection.newStream(protocol));
    setTimeout(
      () => accepted.reject(new Error(`the node opened no stream: is it on the network "${network}"?`)),
      10_000,
    ).unref();
    await converse(await accepted.promise, new FrameReader(neighbour, self), topic, new Log(reader), say);
  } finally {
    await host.stop();
  }
}

/** @param {Stream} stream @param {FrameReader} frames @param {Buffer} topic @param {Log} log @param {(note: string) => void} say */
async function converse(stream, frames, topic, log, say) {
  const engine = keyPair(randomBytes(32));
  const outgoing = pushable();
  /** @param {import("./encoding.js").Fields} frame */
  const send = (frame) => outgoing.push(delimited(encode("Frame", frame)));
  stream.sink(outgoing).catch((error) => stream.abort(error));

  let id = 0n; // of the latest Subscribe
  let acked = false; // until then, what comes may answer an earlier one
  let pause = 0;
  /** @param {boolean} stuck */
  function ask(stuck) {
    const request = { topic, to: frames.sender, id: ++id, stuck, ...log.position() };
    const frame = { subscribe: encode("Signed", sign("subscribe", engine, "Subscribe", request)) };
    acked = false;
    setTimeout(send, pause, frame).unref();
    pause = Math.min(Math.max(2 * pause, 50), 2000);
  }

  const advert = sign("engine-advert", engine, "EngineAdvert", {
    engine: engine.key,
    node: frames.receiver,
    version: now(),
  });
  send({ hello: { version: 1, engine: encode("Advert", { engine: advert }) } });
  ask(false);

  const pinging = setInterval(() => outgoing.readableLength === 0 && send({ ping: {} }), 500);
  const silence = setTimeout(() => stream.abort(new Error("the node has been silent for a minute")), 60_000);
  try {
    for await (const chunk of stream.source) {
      silence.refresh();
      for (const frame of frames.readAll(chunk.subarray())) {
        if (!frame.topic?.equals(topic)) continue;
        if (frame.kind === "subscribe_ack" && frame.id === id) {
          if (frame.refusal) throw new Error(`the node refused: ${JSON.stringify(frame.refusal)}`);
          if (id === 1n) say("subscribed");
          acked = true;
        } else if (frame.kind === "entry") {
          if (log.take(frame.run, frame.advert)) {
            pause = 0;
          } else if (acked) {
            say("a run came before its advert or its deps: asking again");
            ask(true);
          }
        } else if (frame.kind === "cut" && frame.id === id) {
          log.giveUp(frame);
          ask(false);
        } else if (frame.kind === "fork") {
          log.reader.fork(frame.head.publisher, frame.head.seq);
        }
      }
    }
    throw new Error("the node ended the stream");
  } finally {
    clearInterval(pinging);
    clearTimeout(silence);
    outgoing.end();
  }
}
