// js-libp2p's dependencies use Promise.withResolvers, which Node.js has from version 22.

/**
 * @template T
 * @returns {PromiseWithResolvers<T>}
 */
function withResolvers() {
  const parts = /** @type {PromiseWithResolvers<T>} */ ({});
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
}

Promise.withResolvers ??= withResolvers;
