// The parts of the public API that the dashboard reads. /v1/openapi.yaml has the rest.

/** @typedef {{publisher: string, seq: number}} Ref */

/**
 * @typedef {object} Status
 * @property {string} id
 * @property {string} publisher
 * @property {string[]} addrs
 * @property {boolean} exposed
 * @property {number} nodes
 * @property {Peer[]} peers
 * @property {TopicStatus[]} topics
 * @property {SubscriptionStatus[]} subscriptions
 * @property {{saved_by_compression: number, saved_by_resuming: number}} traffic
 * @property {string} [store_error]
 */

/**
 * @typedef {object} Peer
 * @property {string} id
 * @property {string} addr
 * @property {boolean} connected
 * @property {boolean} stalled
 * @property {boolean} relayed
 * @property {boolean} circuit_relay
 * @property {number} [protocol]
 * @property {number} rtt_ns
 * @property {string} [last_error]
 */

/**
 * @typedef {object} TopicStatus
 * @property {string} topic_id
 * @property {string} [name]
 * @property {string} role
 * @property {string[]} parents
 * @property {string[]} children
 * @property {Ref[]} heads
 * @property {Ref[]} [forks]
 * @property {Awaited[]} [awaited]
 * @property {number} events
 * @property {number} bytes
 * @property {number} lag
 * @property {number} missed
 * @property {{published: number, received: number, missed: number}} counters
 */

/**
 * @typedef {object} Awaited
 * @property {string} publisher
 * @property {string} [node]
 * @property {number} first
 * @property {number} last
 * @property {string} since
 * @property {string} [supplier]
 * @property {string} [until]
 */

/**
 * @typedef {object} SubscriptionStatus
 * @property {string} name
 * @property {string[]} topics
 * @property {string[]} tags
 * @property {string} [overflow]
 * @property {number} [max_events]
 * @property {number} read
 * @property {number} queued
 * @property {number} dropped
 * @property {number} missed
 */

/** @typedef {{topic_id: string, name?: string, private?: boolean, tags: string[], publishers: string[]}} Advertised */

/**
 * A line of a subscription: an event, or one notice.
 * @typedef {object} Line
 * @property {string} publisher
 * @property {number} seq
 * @property {Ref[]} deps
 * @property {string} time
 * @property {number} [delivery]
 * @property {string} [data]
 * @property {string} [data_base64]
 * @property {string} [position]
 * @property {{id: string}} [subscribed]
 * @property {{count: number, reason: string, publisher?: string, first?: number, last?: number}} [gap]
 * @property {{message: string}} [fork]
 * @property {{code: string, message: string}} [topic_ended]
 * @property {{code: string, message: string}} [error]
 */

export {};
