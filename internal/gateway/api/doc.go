// Package api is a node's HTTP API, and the client that the commands use.
// openapi.yaml describes it, and a test keeps that in step with the routes.
//
// The server holds no events of its own: a subscription is read from the node as
// fast as its connection takes it. Every parameter is in the query, because a
// topic's name may hold any printable character, and a body is always the user's
// own bytes. Every error is JSON with a stable code.
//
// The control socket is trusted, since only the data directory's owner can open
// it. Any other listener is served behind a [Guard], and there a scoped token
// gets only the routes in scopeChecks.
package api
