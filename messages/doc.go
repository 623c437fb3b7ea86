// Package messages holds the records of the engine spec: how each is encoded,
// signed and verified, and how large it may be.
//
// A signature covers exact bytes, under a prefix that differs for each kind of
// record. Every Parse function verifies what it returns, unless it says
// otherwise. A signed record must not be changed afterwards: it keeps the bytes
// that were signed and is forwarded as those.
package messages
