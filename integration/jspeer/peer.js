// @ts-check
// A js-libp2p GossipSub peer with stock settings, which knows nothing of Hearsay.
//
//   node peer.js TOPIC [MULTIADDR]...
//
// It publishes each line of standard input, which is a payload in base64, and ends
// with it. It prints a line for each thing that happens:
//
//   listening MULTIADDR
//   joined PEER        that peer is in the mesh, so it is sent and forwarded everything
//   message BASE64

import "../../spec/js/node20.js";
import { createInterface } from "node:readline";
import { gossipsub } from "@chainsafe/libp2p-gossipsub";
import { noise } from "@chainsafe/libp2p-noise";
import { yamux } from "@chainsafe/libp2p-yamux";
import { identify } from "@libp2p/identify";
import { tcp } from "@libp2p/tcp";
import { multiaddr } from "@multiformats/multiaddr";
import { createLibp2p } from "libp2p";

const [topic, ...peers] = process.argv.slice(2);
const node = await createLibp2p({
  addresses: { listen: ["/ip4/127.0.0.1/tcp/0"] },
  transports: [tcp()],
  connectionEncrypters: [noise()],
  streamMuxers: [yamux()],
  services: { identify: identify(), pubsub: gossipsub() },
});
const pubsub = /** @type {import('@chainsafe/libp2p-gossipsub').GossipSub} */ (node.services.pubsub);

/** @type {Set<string>} */
const joined = new Set();

/**
 * Reports the peers that have newly joined. No event says when a stream to one is open.
 * @returns {void}
 */
function reportJoined() {
  for (const peer of pubsub.getMeshPeers(topic)) {
    if (!joined.has(peer) && pubsub.streamsOutbound.has(peer)) {
      joined.add(peer);
      console.log(`joined ${peer}`);
    }
  }
}

pubsub.addEventListener("message", ({ detail }) =>
  console.log(`message ${Buffer.from(detail.data).toString("base64")}`),
);
pubsub.subscribe(topic);
console.log(`listening ${node.getMultiaddrs()[0]}`);
const watching = setInterval(reportJoined, 10);
for (const peer of peers) {
  await node.dial(multiaddr(peer));
}
for await (const line of createInterface({ input: process.stdin })) {
  await pubsub.publish(topic, Buffer.from(line, "base64"));
}
clearInterval(watching);
await node.stop();
